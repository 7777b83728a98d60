import { checkKeptKinds, keepsResource, type KeptResources } from "../adopt/kept-resources.js";
import { HOOKS_TEMPLATE, vendored } from "../adopt/vendor.js";
import { crdHookRefusal, crdHooksIn } from "../helm/crd-hooks.js";
import { hookedCrds, hookEvents, manifestOf, objectsIn, type Rendered } from "../helm/manifest.js";
import { namesOf, objectsOf, partition, type Partition } from "../helm/partition.js";
import { renderFiles, type RenderOptions } from "../helm/render.js";
import { readValues } from "../helm/values.js";
import type { Chart } from "../load/chart.js";
import { toCrd } from "../load/crd.js";
import { parseManifests } from "../load/manifest.js";
import { overlay } from "../load/subcharts.js";
import { withAllowed } from "../model/chart-codes.js";
import { hasError, type Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { stringifyJson, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { Halt } from "../run/context.js";

export interface InjectOptions extends RenderOptions {
  release: string;
  namespace: string;
  chart?: string;
  appVersion?: string;
  keepResources?: KeptResources;
}

/** The same manifests, with the library chart's hooks in place of the CRDs, their resources and any Migration. */
export async function inject(documents: Rendered[], library: Chart, options: InjectOptions): Promise<Rendered[]> {
  const sorted = partition(documents, (crd) => !keepsResource(crd, options.keepResources));
  const hooked = hookedCrds(sorted.rest);
  const outside = sorted.crds.find(({ object }) => !hooked.includes(object.metadata.name));
  if (!outside && hooked.length === 0) return documents;
  const allow = allowedBy(overlay(options.baseValues ?? {}, await readValues(options)));
  const remedy = "Leave it out of the manifests. If it is harmless, add own-crd-hook to crdlift.allow.";
  refuseFor(
    withAllowed(
      crdHooksIn(sorted.rest, options.release).map((hook) => crdHookRefusal(hook, remedy)),
      allow,
    ),
  );
  // A chart's crds/ folder is both in its hooks and in what Helm prints.
  if (!outside) return partition(documents).rest;
  if (hooked.length > 0)
    throw new InputError(
      `the manifests have crdlift's hooks already, and ${outside.object.metadata.name} outside them`,
    );
  checkKeptKinds(objectsOf(sorted.crds).map(namesOf), options.keepResources);
  const workloads = sorted.rest
    .flatMap(objectsIn)
    .filter(({ apiVersion, kind }) => apiVersion === "apps/v1" && ["Deployment", "StatefulSet"].includes(kind));
  const files = [...chartFor(sorted, workloads, options), ...(await vendored(library))];
  const waitFor = rolloutOf(workloads, options.namespace);
  const baseValues = overlay({ crdlift: { sizeCheck: false, printLogs: false, waitFor } }, options.baseValues ?? {});
  return [...sorted.rest, ...(await renderFiles(files, "crdlift's hooks", { ...options, baseValues }))];
}

export function allowedBy(values: JsonObject): string[] {
  const allow = valueAt(values, ["crdlift", "allow"]);
  return Array.isArray(allow) ? allow.filter((entry) => typeof entry === "string") : [];
}

export function refuseFor(findings: Finding[]): void {
  if (hasError(findings)) throw new Halt("refused", findings);
}

/** The files of a chart that renders nothing but the hooks. */
function chartFor(
  { crds, carried, migrations }: Partition,
  workloads: KubeObject[],
  options: InjectOptions,
): Map<string, string> {
  const { chart: name = options.release, appVersion = versionOf(workloads) } = options;
  const checked = crds.flatMap(({ object, source = "the manifests" }) =>
    parseManifests({ file: source, line: 1, text: stringifyJson(object) }).map((manifest) => toCrd(manifest, {})),
  );
  const files = new Map<string, string>([
    ["Chart.yaml", stringifyJson({ apiVersion: "v2", name, version: "0.0.0", appVersion })],
    ["templates/crdlift.yaml", HOOKS_TEMPLATE],
    ...checked.map((crd, i) => [`crdlift/crds/${i}.json`, stringifyJson(crd)] as const),
    // Read as a file, a resource is not taken for a template.
    ["resources.yaml", manifestOf(objectsOf(carried)).replaceAll("<no value>", "\\u003cno value>")],
    ["crdlift/resources/all.yaml", '{{ .Files.Get "resources.yaml" }}'],
  ]);
  if (migrations.length > 0) files.set("crdlift/migrations/all.yaml", manifestOf(objectsOf(migrations)));
  return files;
}

/** As `--wait-for` takes them. */
function rolloutOf(workloads: KubeObject[], ownNamespace: string): string[] {
  return workloads
    .filter((workload) => !hookEvents(workload))
    .map(({ kind, metadata: { name, namespace } }) =>
      namespace && namespace !== ownNamespace ? `${namespace}/${kind}/${name}` : `${kind}/${name}`,
    );
}

/** By it, an older set of manifests is known for one, and removes nothing. */
function versionOf(workloads: KubeObject[]): string | undefined {
  const versions = new Set(workloads.flatMap(({ metadata }) => metadata.labels?.["app.kubernetes.io/version"] ?? []));
  return versions.size === 1 ? [...versions][0] : undefined;
}
