/* eslint-disable @typescript-eslint/no-explicit-any -- tests read whatever the server stores */
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../hooks/src/cluster/connect.js";
import { operatorTemplate, writeChart, type Widgets } from "./helm-charts.js";
import { waitFor, type Lab } from "./lab.js";

/** By release: the one field that its operator knows. */
const FIELDS = { 1: "a", 2: "b" };
type Release = keyof typeof FIELDS;

/** Release 2 renames `a` to `b`. Helm has two Widgets of the chart's own, and one of them gives its setting up. */
export function renamingChart(widgets: Widgets, release: Release): string {
  const crd = widgets.crd([FIELDS[release]]);
  const [version] = crd.spec.versions as any[];
  version.schema.openAPIV3Schema.properties.status = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  version.subresources = { status: {} };
  return writeChart({
    version: `${release}.0.0`,
    files: {
      "crdlift/crds/widgets.yaml": crd,
      "templates/operator.yaml": operatorTemplate(`operator:${release}`),
      "templates/own.yaml": `{{ if .Values.own }}${JSON.stringify(widgets.object("own", { [FIELDS[release]]: "own" }))}{{ end }}`,
      "templates/bare.yaml": `{{ if .Values.own }}${JSON.stringify(widgets.object("bare", release === 1 ? { a: "bare" } : {}))}{{ end }}`,
      ...(release === 2 && { "crdlift/migrations/rename.yaml": widgets.move("spec.a", "spec.b") }),
    },
  });
}

/**
 * Plays each release's operator for as long as it has a pod. It makes a typed update of every Widget that the other has
 * touched last, and only then calls it Ready, which Helm 4's `--wait` waits for.
 */
export async function withTypedOperators(lab: Lab, { id, group }: Widgets, work: (settled) => Promise<void>) {
  const api = await connect({ kubeconfig: lab.kubeconfig });
  const list = async (path: string): Promise<any[]> => (await api.get<any>(path))?.items ?? [];
  const pathOf = ({ namespace, name }) => `/apis/${group}/v1/namespaces/${namespace}/widgets/${name}`;
  const reconcile = async (widget, release: Release) => {
    const [field, { metadata }] = [FIELDS[release], widget];
    const put = (path: string, body: object) =>
      api.request<any>({ method: "PUT", path, body, query: { fieldManager: "operator" } });
    const typed = { apiVersion: widget.apiVersion, kind: widget.kind, spec: { [field]: widget.spec?.[field] } };
    const annotations = { ...metadata.annotations, seen: `${release}` };
    const isSeen = metadata.annotations?.seen === `${release}`;
    const { metadata: now } = isSeen
      ? widget
      : await put(pathOf(metadata), { ...typed, metadata: { ...metadata, annotations } });
    const status = { observedGeneration: now.generation, conditions: [{ type: "Ready", status: "True" }] };
    if (widget.status?.observedGeneration !== now.generation)
      await put(`${pathOf(metadata)}/status`, { ...typed, metadata: now, status });
  };
  let isRunning = true;
  const running = (async () => {
    for (; isRunning; await sleep(300)) {
      const images = (await list(`/api/v1/namespaces/${id}/pods`)).map(({ spec }) => spec.containers[0].image);
      for (const release of ([1, 2] as const).filter((one) => images.includes(`operator:${one}`)))
        for (const widget of await list(`/apis/${group}/v1/widgets`))
          await reconcile(widget, release).catch(() => undefined);
    }
  })();
  /** What this release's operator reads in each Widget, once it has taken them all up. */
  const settled = (release: Release) =>
    waitFor(`operator ${release}`, async () => {
      const all = await list(`/apis/${group}/v1/widgets`);
      const read = all.map(({ metadata, spec }) => [metadata.name, spec?.[FIELDS[release]]]);
      return all.every(({ metadata }) => metadata.annotations?.seen === `${release}`) && Object.fromEntries(read);
    });
  try {
    await work(settled);
  } finally {
    isRunning = false;
    await running;
    api.close();
  }
}
