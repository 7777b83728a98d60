import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { crdPath } from "../../cluster/paths.js";
import type { Crd, CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { equal } from "../../model/json.js";
import type { Metadata } from "../../model/kube.js";
import { unchangedSince } from "../../model/patch.js";
import { RECORD_ANNOTATION, usableRecord, writeRecord, type CrdRecord } from "../../model/record.js";
import type { CrdWrite } from "../../model/step.js";
import { mapSchemas } from "../../plan/bridge.js";
import { withSoundSelectableFields } from "../../plan/selectable.js";
import { withoutCel } from "../../schema/edit.js";
import { caBundleOf, normaliseSpec, specDigest } from "../../schema/normalise.js";
import { Halt, Outdated, type RunContext } from "../context.js";
import { servedResources } from "../observe/crds.js";
import { poll } from "../wait.js";

/** The API server swaps a CRD's schema in the background, and nothing says when it has. */
const SCHEMA_SWAP_MS = 500;

export function changesSpec({ live, spec }: CrdWrite): boolean {
  return !live || specDigest(live.spec) !== specDigest(spec) || caBundleOf(live.spec) !== caBundleOf(spec);
}

export async function writeCrd(cluster: Cluster, write: CrdWrite): Promise<void> {
  let stored: Crd;
  try {
    stored = await sendCrd(cluster, write, false);
  } catch (error) {
    if (isApiError(error, 404, 409)) throw new Outdated(`${write.name} keeps changing`);
    if (isApiError(error, 400, 413, 422)) throw new Halt("refused", [crdRejected(write.name, error)]);
    throw error;
  }
  // An older server drops the keywords that it doesn't know. That must not look like another writer's doing.
  const storedAs = changesSpec(write) ? specDigest(normaliseSpec(stored.spec)) : undefined;
  const record = usableRecord(stored.metadata);
  if (storedAs && record?.spec === specDigest(write.spec) && storedAs !== (record.storedAs ?? record.spec)) {
    await editRecord(cluster, write.name, (now) => (now.spec === record.spec ? { ...now, storedAs } : now));
  }
}

/** A spec that crdlift has merged is made to fit the server's rules. A shipped one goes as it is. */
export async function sendCrd(cluster: Cluster, write: CrdWrite, dryRun: boolean): Promise<Crd> {
  if (!write.merged) return send(cluster, write, dryRun);
  try {
    return await send(cluster, sentAs(write, write.spec), dryRun);
  } catch (error) {
    // Looser bounds raise the estimated cost of CEL rules, so it may fit only without them.
    if (!isApiError(error, 422) || !error.message.includes("x-kubernetes-validations")) throw error;
    return send(cluster, sentAs(write, mapSchemas(write.spec, withoutCel)), dryRun);
  }
}

function sentAs(write: CrdWrite, wanted: CrdSpec): CrdWrite {
  const spec = withSoundSelectableFields(wanted);
  if (equal(spec, write.spec)) return write;
  const isVouched = write.record.spec === specDigest(write.spec);
  return { ...write, spec, record: isVouched ? { ...write.record, storedAs: specDigest(spec) } : write.record };
}

function send(cluster: Cluster, write: CrdWrite, dryRun: boolean): Promise<Crd> {
  const { name, live, spec, labels, record } = write;
  const annotations = { ...write.annotations, [RECORD_ANNOTATION]: writeRecord(record) };
  const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? "All" : undefined };
  const request = { method: "PATCH", path: crdPath(name), query, metadataOnly: dryRun ? "object" : undefined } as const;
  if (live === undefined) {
    // Rights that name a CRD allow an apply, and no POST. No stored object has this resourceVersion, so one that has
    // appeared meanwhile is a conflict, while a create ignores it.
    const metadata = { name, labels, annotations, resourceVersion: dryRun ? undefined : "1" };
    const body = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec };
    return cluster.request<Crd>({ ...request, patch: "apply", body, query: { ...query, force: true } });
  }
  // An apply would leave what another manager set. This replaces the spec exactly.
  const body = [
    !dryRun && unchangedSince(live.metadata),
    { op: "add", path: "/metadata/labels", value: labels ?? {} },
    { op: "add", path: "/metadata/annotations", value: annotations },
    changesSpec(write) && { op: "replace", path: "/spec", value: spec },
  ];
  return cluster.request<Crd>({ ...request, patch: "json", body: body.filter(Boolean) });
}

export function crdRejected(crd: string, error: Error): Finding {
  const message = `the API server rejects it: ${error.message.replace(/^CustomResourceDefinition\S* "[^"]*" is invalid: /, "")}`;
  return {
    code: "crd-rejected",
    severity: "error",
    crd,
    message: shortened(message),
    remedy: "Correct the CRD in the release.",
  };
}

/** The server quotes whole schemas, in Go's syntax. */
export function shortened(message: string): string {
  const text = message.replace(/(Invalid value|Unsupported value): (?:[\w.[\]*]*\{.{80,}?\}|\{.{80,}?\}): /gs, "$1: ");
  return text.length > 600 ? `${text.slice(0, 600)}…` : text;
}

/** Changes only the record, whatever else has happened to the CRD meanwhile. */
export async function editRecord(
  cluster: Cluster,
  name: string,
  edit: (record: CrdRecord) => CrdRecord,
  urgent = false,
): Promise<void> {
  const request = { path: crdPath(name), metadataOnly: "object", urgent } as const;
  for (let attempt = 0; ; attempt++) {
    try {
      const { metadata } = await cluster.request<{ metadata: Metadata }>(request);
      const record = usableRecord(metadata);
      const edited = record && edit(record);
      if (edited === undefined || equal(edited, record)) return;
      const annotations = { [RECORD_ANNOTATION]: writeRecord(edited) };
      const body = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
      await cluster.text({ ...request, method: "PATCH", patch: "merge", body, query: { fieldManager: FIELD_MANAGER } });
      return;
    } catch (error) {
      if (isApiError(error, 404)) return;
      if (!isApiError(error, 409) || attempt >= 5) throw error;
    }
  }
}

/** Until discovery lists each kind in each version, which is what Helm, Argo CD and operators go by. */
export async function waitUntilServed(context: RunContext, writes: readonly CrdWrite[]): Promise<void> {
  const changed = writes.filter(changesSpec);
  const swapped = Date.now() + (changed.some(({ live }) => live) ? SCHEMA_SWAP_MS : 0);
  for (const { name, spec } of changed) {
    const missing = await poll(context, () => unserved(context.cluster, name, spec));
    if (missing === undefined) continue;
    throw new Halt("failed", [{ code: "wait-timed-out", severity: "error", crd: name, message: missing }]);
  }
  await context.cluster.sleep(Math.max(0, swapped - Date.now()));
}

async function unserved(cluster: Cluster, crd: string, spec: CrdSpec): Promise<string | undefined> {
  for (const { name, served } of spec.versions) {
    if (!served || (await servedResources(cluster, spec.group, name)).some((r) => r.name === spec.names.plural))
      continue;
    const conditions = (await cluster.get<Crd>(crdPath(crd)))?.status?.conditions ?? [];
    const refusal = conditions.find(({ type, status }) => type === "NamesAccepted" && status === "False");
    return `${name} is not served${refusal ? `: ${refusal.message}` : ""}`;
  }
  return undefined;
}
