import { parseManifests } from "../load/manifest.js";
import { splitDocuments } from "../load/text.js";
import { isObject, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { isOfHook } from "../workloads/jobs.js";

/** One document of what Helm has rendered. */
export interface Rendered {
  text: string;
  /** The template that it came from, where Helm says so. */
  source?: string;
}

/** Helm 4 gives a post-renderer this annotation in place of a `# Source` comment. */
const SOURCE = /(?:^# Source|\bpostrenderer\.helm\.sh\/postrender-filename"?): ["']?([^"'\r\n]+)/m;

export function splitManifest(manifest: string): Rendered[] {
  const documents = splitDocuments(manifest, "the rendered manifest", "keep");
  return documents.map(({ text }) => ({ text, source: SOURCE.exec(text)?.[1] }));
}

export function joinManifest(documents: readonly Pick<Rendered, "text">[]): string {
  return documents
    .map(({ text }) => `---\n${text.replace(/^[ \t]*\n/, "")}${text.endsWith("\n") ? "" : "\n"}`)
    .join("");
}

export function manifestOf(objects: readonly KubeObject[]): string {
  return joinManifest(objects.map((object) => ({ text: stringifyJson(object) })));
}

export function objectsIn({ text, source = "the rendered manifest" }: Rendered): KubeObject[] {
  return parseManifests({ file: source, line: 1, text })
    .map(({ value }) => value)
    .filter((value): value is KubeObject => isObject(value) && isObject(value.metadata));
}

export function isOfKind({ text }: Rendered, ...kinds: string[]): boolean {
  return kinds.includes(/^kind: *["']?(\w+)/m.exec(text)?.[1] ?? "");
}

/** The CRDs that crdlift hooks among these documents have, by each hook's tracked ConfigMap. */
export function hookedCrds(documents: readonly Rendered[]): string[] {
  return documents
    .filter((document) => isOfKind(document, "ConfigMap") && /^ +digest:/m.test(document.text))
    .flatMap(objectsIn)
    .filter(isOfHook)
    .flatMap(({ data }) => (isObject(data) && typeof data.crds === "string" ? data.crds.split("\n") : []))
    .filter(Boolean);
}

/** The events of a Helm or Argo CD hook. Empty for an ordinary manifest. */
export function hookEvents({ metadata: { annotations } }: KubeObject): string {
  return annotations?.["helm.sh/hook"] ?? annotations?.["argocd.argoproj.io/hook"] ?? "";
}
