import { looksLikeCrd } from "../load/crd.js";
import { parseManifests } from "../load/manifest.js";
import { isObject, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { isOfHook } from "../workloads/jobs.js";

/** One document of what Helm has rendered. */
export interface Rendered {
  text: string;
  /** The template that it came from, where Helm says so. */
  source?: string;
}

export interface RenderedCrd {
  object: KubeObject;
  source?: string;
}

export function splitManifest(manifest: string): Rendered[] {
  return manifest
    .split(/^---(?=\s|$)/m)
    .filter((text) => /^[ \t]*[^\s#]/m.test(text))
    .map((text) => ({ text, source: /^# Source: (.+)$/m.exec(text)?.[1] }));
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

/** The other documents are left as they are, and most are never parsed. */
export function takeCrds(documents: readonly Rendered[]): { crds: RenderedCrd[]; rest: Rendered[] } {
  const [crds, rest]: [RenderedCrd[], Rendered[]] = [[], []];
  for (const document of documents) {
    const mayHoldOne = document.text.includes("CustomResourceDefinition") && !isOfKind(document, "ConfigMap");
    const objects = mayHoldOne ? objectsIn(document) : [];
    const { source } = document;
    if (!objects.some(looksLikeCrd)) rest.push(document);
    else {
      for (const object of objects) {
        if (looksLikeCrd(object)) crds.push({ object, source });
        else rest.push({ text: stringifyJson(object), source });
      }
    }
  }
  return { crds, rest };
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
