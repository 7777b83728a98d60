import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { crdPath } from "../../cluster/paths.js";
import { isAdmissionDenial } from "../../model/admission.js";
import { schemaOf, versionNamed, type Crd, type CrdSpec } from "../../model/crd.js";
import { withoutCollisions } from "../../model/field-set.js";
import type { Finding } from "../../model/finding.js";
import { digest, equal, own } from "../../model/json.js";
import type { Metadata } from "../../model/kube.js";
import { unchangedSince } from "../../model/patch.js";
import { formatPath, valueAt } from "../../model/path.js";
import { isProtected } from "../../model/protection.js";
import { RECORD_ANNOTATION, usableRecord, writeRecord, type CrdRecord } from "../../model/record.js";
import { crdRejected } from "../../model/refusals.js";
import type { RunHistory } from "../../model/run-history.js";
import { firstFew } from "../../model/users.js";
import { isFence } from "../../plan/planner.js";
import type { CrdWrite } from "../../plan/step.js";
import { mapSchemas, withChild, withoutProse } from "../../schema/edit.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { caBundleOf, normaliseSpec, specDigest } from "../../schema/normalise.js";
import { Halt, Outdated, type RunContext } from "../context.js";
import { servedResources, type ApiResource } from "../observe/crds.js";
import { poll } from "../wait.js";

export function changesSpec({ live, spec }: Pick<CrdWrite, "live" | "spec">): boolean {
  return !live || specDigest(live.spec) !== specDigest(spec) || caBundleOf(live.spec) !== caBundleOf(spec);
}

/** Returns the CRD as it was stored, normalised. */
export async function writeCrd({ cluster, history }: RunContext, write: CrdWrite): Promise<Crd> {
  await cluster.sleep(cluster.swaps.msLeft(write.name));
  let reply: Crd;
  try {
    reply = await sendCrd(cluster, write);
  } catch (error) {
    if (isApiError(error, 404, 409) || learnFrom(error, write, history))
      throw new Outdated(`${write.name} keeps changing`);
    if (isApiError(error, 400, 413, 422)) throw new Halt("refused", [crdRejected(write.name, error.message)]);
    throw error;
  }
  if (write.live && changesSpec(write)) cluster.swaps.begin(write.name);
  const stored = { ...reply, spec: normaliseSpec(reply.spec, write.spec) };
  const changed = changedByAdmission(write, stored, "admission");
  if (changed.length > 0) throw new Halt("failed", changed);
  // An older server drops the keywords that it doesn't know. That must not look like another writer's doing.
  const { record } = write;
  const isVouched = (record.storedAs ?? record.spec) === specDigest(write.spec);
  if (isVouched && specDigest(stored.spec) !== specDigest(write.spec)) {
    const storedAs = specDigest(stored.spec);
    await editRecord(cluster, write.name, (now) => (now.spec === record.spec ? { ...now, storedAs } : now));
  }
  return stored;
}

/** Notes a refusal that the planner has an answer to. False if it is of another kind, or no news. */
export function learnFrom(
  error: unknown,
  { name, merged, spec, isReturn }: Pick<CrdWrite, "name" | "merged" | "spec" | "isReturn">,
  history: RunHistory,
): boolean {
  if (!isApiError(error) || error.code >= 500) return false;
  const { denied, celRefused } = history;
  if (isAdmissionDenial(error.message)) {
    if (denied.has(name)) return false;
    if (isReturn) history.mayNotReturn.add(name);
    else denied.set(name, error.message);
    return true;
  }
  const isAboutCel = error.code === 422 && error.message.includes("x-kubernetes-validations");
  const fences = isAboutCel ? refusedFences(error.message, spec).filter((fence) => !celRefused.has(fence)) : [];
  for (const fence of fences) celRefused.add(fence);
  if (fences.length > 0) return true;
  if (merged === undefined || !isAboutCel || celRefused.has(merged)) return false;
  celRefused.add(merged);
  return true;
}

/** The server names each rule that it refuses by its index. */
function refusedFences(message: string, { versions }: CrdSpec): string[] {
  const places = message.matchAll(
    /(?:versions\[(\d+)\]\.schema|validation)\.openAPIV3Schema\.x-kubernetes-validations\[(\d+)\]/g,
  );
  return [...places].flatMap(([, version = 0, index]) => {
    const rule = versions[Number(version)]?.schema?.openAPIV3Schema?.["x-kubernetes-validations"]?.[Number(index)];
    return rule && isFence(rule) ? [digest(rule.rule)] : [];
  });
}

/** Rule 10: a reply that lacks a version, a field or a mark that was sent. */
export function changedByAdmission({ name, spec, annotations }: CrdWrite, stored: Crd, culprit: string): Finding[] {
  const lost = spec.versions.flatMap((version) => {
    const kept = versionNamed(stored.spec, version.name);
    if (kept?.served !== version.served || kept.storage !== version.storage) return [version.name];
    return fieldsOnlyIn(schemaOf(version), schemaOf(kept), true).map(formatPath);
  });
  if (isProtected(annotations) && !isProtected(stored.metadata.annotations)) lost.push("its protection from deletion");
  if (stored.metadata.annotations?.[RECORD_ANNOTATION] === undefined) lost.push("its record");
  if (lost.length === 0) return [];
  const message = `${culprit} changes or removes ${firstFew([...new Set(lost)], 5)}`;
  const remedy = "Exempt this CRD from that webhook or policy.";
  return [{ code: "admission-changes-value", severity: "error", crd: name, message, remedy }];
}

/** A dry run answers with the metadata alone, unless it is `whole`. A `terse` one also sends no descriptions. */
export function sendCrd(cluster: Cluster, write: CrdWrite, dryRun?: "terse" | "metadata" | "whole"): Promise<Crd> {
  const { name, live, labels, record } = write;
  const spec = dryRun === "terse" ? tersely(write.spec) : write.spec;
  const annotations = { ...write.annotations, [RECORD_ANNOTATION]: writeRecord(record) };
  const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? "All" : undefined };
  const request = {
    method: "PATCH",
    path: crdPath(name),
    query,
    metadataOnly: dryRun && dryRun !== "whole" ? "object" : undefined,
  } as const;
  if (live === undefined) {
    // Permissions that name a CRD allow an apply, and no POST. No stored object has this resourceVersion, so one that has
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
    !dryRun && sharingVersions(live.metadata),
  ];
  return cluster.request<Crd>({ ...request, patch: "json", body: body.filter(Boolean) });
}

/** Descriptions are most of a CRD. The server objects to them only in `metadata`, and in `allOf` and its like. */
function tersely(spec: CrdSpec): CrdSpec {
  return mapSchemas(spec, (schema) => {
    const metadata = own(schema.properties, "metadata");
    return metadata ? withChild(withoutProse(schema), "metadata", metadata) : withoutProse(schema);
  });
}

/** Helm 4 installs a chart's crds/ over a schema that only `helm` manages, however much older they are. */
function sharingVersions({ managedFields = [] }: Metadata): object | undefined {
  const managers = managedFields.filter(({ fieldsV1 }) => valueAt(fieldsV1, ["f:spec", "f:versions"]));
  const [helms] = managers;
  if (managers.length !== 1 || helms?.manager !== "helm" || helms.operation !== "Apply") return undefined;
  const ours = { ...helms, manager: FIELD_MANAGER, operation: "Update", fieldsV1: { "f:spec": { "f:versions": {} } } };
  return { op: "replace", path: "/metadata/managedFields", value: withoutCollisions([...managedFields, ours]) };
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
  // Many CRDs share a group, so discovery is read again only for a kind that it lacked.
  const discovery = new Map<string, ApiResource[]>();
  const isServed = async ({ group, names }: CrdSpec, version: string): Promise<boolean> => {
    const key = `${group}/${version}`;
    const isListed = (): boolean => discovery.get(key)?.some(({ name }) => name === names.plural) ?? false;
    if (!isListed()) discovery.set(key, await servedResources(context.cluster, group, version));
    return isListed();
  };
  for (const { name, spec } of writes.filter(changesSpec)) {
    const missing = await poll(context, () => unserved(context.cluster, name, spec, isServed));
    if (missing === undefined) continue;
    throw new Halt("failed", [{ code: "wait-timed-out", severity: "error", crd: name, message: missing }]);
  }
}

async function unserved(
  cluster: Cluster,
  crd: string,
  spec: CrdSpec,
  isServed: (spec: CrdSpec, version: string) => Promise<boolean>,
): Promise<string | undefined> {
  for (const { name, served } of spec.versions) {
    if (!served || (await isServed(spec, name))) continue;
    const conditions = (await cluster.get<Crd>(crdPath(crd)))?.status?.conditions ?? [];
    const refusal = conditions.find(({ type, status }) => type === "NamesAccepted" && status === "False");
    return `${name} is not served${refusal ? `: ${refusal.message}` : ""}`;
  }
  return undefined;
}
