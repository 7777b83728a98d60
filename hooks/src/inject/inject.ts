import { checkKeptKinds, keepsResource, type KeptResources } from "../adopt/kept-resources.js";
import { HOOKS_TEMPLATE, vendored } from "../adopt/vendor.js";
import { namesOf, type CrdName } from "../helm/crd-templates.js";
import { hookedCrds, manifestOf, objectsIn, takeCrds, type Rendered } from "../helm/manifest.js";
import { renderFiles, type RenderOptions } from "../helm/render.js";
import type { Chart } from "../load/chart.js";
import { toCrd } from "../load/crd.js";
import { parseManifests } from "../load/manifest.js";
import { looksLikeMigration } from "../load/migration.js";
import { overlay } from "../load/subcharts.js";
import type { Crd } from "../model/crd.js";
import { InputError } from "../model/input-error.js";
import { stringifyJson } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";

export interface InjectOptions extends RenderOptions {
  release: string;
  namespace: string;
  chart?: string;
  appVersion?: string;
  keepResources?: KeptResources;
}

/** The same manifests, with the library chart's hooks in place of the CRDs, their resources and any Migration. */
export async function inject(documents: Rendered[], library: Chart, options: InjectOptions): Promise<Rendered[]> {
  const { crds: found, rest } = takeCrds(documents);
  const hooked = hookedCrds(rest);
  const fresh = found.filter(({ object }) => !hooked.includes(object.metadata.name));
  if (fresh.length === 0) return rest;
  if (hooked.length > 0) {
    throw new InputError(
      `the manifests have crdlift's hooks already, and ${fresh[0]?.object.metadata.name} outside them`,
    );
  }
  const crds = fresh.flatMap(({ object, source = "the manifests" }) =>
    parseManifests({ file: source, line: 1, text: stringifyJson(object) }).map((manifest) => toCrd(manifest, {})),
  );
  const kinds = crds.map(namesOf);
  checkKeptKinds(kinds, options.keepResources);
  const carriedKinds = kinds.filter((crd) => !keepsResource(crd, options.keepResources));
  const { staying, ...contents } = sortOut(rest, carriedKinds);
  const files = [...chartFor(crds, contents, options), ...(await vendored(library))];
  const waitFor = rolloutOf(contents.workloads, options.namespace);
  const baseValues = overlay({ crdlift: { sizeCheck: false, printLogs: false, waitFor } }, options.baseValues ?? {});
  return [...staying, ...(await renderFiles(files, "crdlift's hooks", { ...options, baseValues }))];
}

/** What the hooks need of the manifests, beside the CRDs. */
interface Contents {
  carried: KubeObject[];
  migrations: KubeObject[];
  workloads: KubeObject[];
}

/** A document that loses no object stays as it was written. */
function sortOut(documents: Rendered[], carriedKinds: CrdName[]): Contents & { staying: Rendered[] } {
  const isCarried = ({ apiVersion, kind, metadata: { annotations } }: KubeObject): boolean =>
    !annotations?.["helm.sh/hook"] &&
    !annotations?.["argocd.argoproj.io/hook"] &&
    carriedKinds.some((crd) => crd.kind === kind && crd.group === splitApiVersion(String(apiVersion)).group);
  const stays = (object: KubeObject): boolean => !isCarried(object) && !looksLikeMigration(object);
  const parsed = documents.map((document) => ({ document, objects: objectsIn(document) }));
  const all = parsed.flatMap(({ objects }) => objects);
  return {
    carried: all.filter(isCarried),
    migrations: all.filter(looksLikeMigration),
    workloads: all.filter(
      ({ apiVersion, kind }) => apiVersion === "apps/v1" && ["Deployment", "StatefulSet"].includes(kind),
    ),
    staying: parsed.flatMap(({ document, objects }) =>
      objects.every(stays) ? [document] : objects.filter(stays).map((object) => ({ text: stringifyJson(object) })),
    ),
  };
}

/** The files of a chart that renders nothing but the hooks. */
function chartFor(crds: Crd[], contents: Contents, options: InjectOptions): Map<string, string> {
  const { chart: name = options.release, appVersion = versionOf(contents.workloads) } = options;
  const files = new Map<string, string>([
    ["Chart.yaml", stringifyJson({ apiVersion: "v2", name, version: "0.0.0", appVersion })],
    ["templates/crdlift.yaml", HOOKS_TEMPLATE],
    ...crds.map((crd, i) => [`crdlift/crds/${i}.json`, stringifyJson(crd)] as const),
    // Read as a file, a resource is not taken for a template.
    ["resources.yaml", manifestOf(contents.carried).replaceAll("<no value>", "\\u003cno value>")],
    ["crdlift/resources/all.yaml", '{{ .Files.Get "resources.yaml" }}'],
  ]);
  if (contents.migrations.length > 0) files.set("crdlift/migrations/all.yaml", manifestOf(contents.migrations));
  return files;
}

/** As `--wait-for` takes them. */
function rolloutOf(workloads: KubeObject[], ownNamespace: string): string[] {
  return workloads
    .filter(({ metadata }) => !metadata.annotations?.["helm.sh/hook"])
    .map(({ kind, metadata: { name, namespace } }) =>
      namespace && namespace !== ownNamespace ? `${namespace}/${kind}/${name}` : `${kind}/${name}`,
    );
}

/** By it, an older set of manifests is known for one, and removes nothing. */
function versionOf(workloads: KubeObject[]): string | undefined {
  const versions = new Set(workloads.flatMap(({ metadata }) => metadata.labels?.["app.kubernetes.io/version"] ?? []));
  return versions.size === 1 ? [...versions][0] : undefined;
}
