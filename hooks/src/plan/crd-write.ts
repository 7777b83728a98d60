import { ownsField } from "../migration/ownership.js";
import type { Course } from "../model/course.js";
import { storageVersion, type Crd, type CrdSpec } from "../model/crd.js";
import { ARGO_TRACKING, deployerOf } from "../model/deployer.js";
import { digest, equal } from "../model/json.js";
import type { ManagedFieldsEntry, Metadata } from "../model/kube.js";
import type { ObservedCrd } from "../model/observed.js";
import { withEntries } from "../model/patch.js";
import { RECORD_ANNOTATION, type CrdRecord, type RecordedMigration, type Shipper } from "../model/record.js";
import type { StorageSwitch } from "../model/record.js";
import type { ShippedCrd } from "../model/release.js";
import type { CrdWrite } from "../model/step.js";
import { caBundleOf, specDigest, withCaBundle } from "../schema/normalise.js";
import { needsRewrite, notAmong } from "./course.js";
import { isProtected, protection } from "./hand-over.js";
import { sourceFor } from "./standing.js";

type Labelled = Pick<Metadata, "labels" | "annotations">;

export function creation(shipped: ShippedCrd, shipper: Shipper, migrations: RecordedMigration[]): CrdWrite {
  const { metadata, spec } = shipped.crd;
  const record: CrdRecord = {
    format: 1,
    owners: withOwner([], shipper),
    source: shipper,
    stage: "final",
    spec: shipper.content,
    labels: keysOf(metadata.labels),
    annotations: keysOf(metadata.annotations),
    input: inputOf(shipped),
    migrations,
  };
  return { ...metadata, spec: withCaBundle(spec, caBundleFor(shipped.crd, undefined)), merged: false, record };
}

/** The CRD with this spec, for a release that is ahead. */
export function advance(
  { course, survey }: ObservedCrd,
  spec: CrdSpec,
  stage: CrdRecord["stage"],
  now: number,
): CrdWrite {
  const { live, record, shipped, shipper, others, migrations } = course;
  const { labels, annotations } = shipped.crd.metadata;
  // What the release has dropped goes with the final CRD.
  const lingering = (kind: keyof Labelled): string[] => (stage === "bridge" ? (record?.[kind] ?? []) : []);
  const updated = (kind: keyof Labelled): Record<string, string> | undefined => {
    const dropped = stage === "bridge" ? [] : (record?.[kind] ?? []).map((key) => [key, undefined] as const);
    return withEntries(live.metadata[kind], { ...Object.fromEntries(dropped), ...shipped.crd.metadata[kind] });
  };
  const finishedSwitch = course.resumed && !needsRewrite(course) ? record?.storage : undefined;
  const failing = course.resumed ? record?.failing : survey?.failing.toSorted();
  const isShared = others.some((other) => other.content === shipper.content && equal(other, record?.source));
  return writeOf(course, spec, updated("labels"), updated("annotations"), {
    ...record,
    format: 1,
    owners: withOwner(others, shipper),
    source: isShared ? record?.source : shipper,
    stage,
    ...digestsFor(course, spec),
    labels: keysOf(labels, lingering("labels")),
    annotations: keysOf(annotations, lingering("annotations")),
    input: stage === "final" ? inputOf(shipped) : undefined,
    migrations: others.length > 0 ? withMigrations(record, migrations) : migrations,
    reversedFor: undefined,
    failing: stage !== "final" && failing?.length ? failing : undefined,
    // A finished rewrite leaves the record with the final CRD, and needs no write of its own.
    storage: stage === "bridge" ? (storageSwitch(course, spec, now) ?? finishedSwitch) : undefined,
  });
}

/** The CRD with this spec, for a release that may only add. What the record says of the newer one stays. */
export function widen(course: Course, spec: CrdSpec, isReversed = false): CrdWrite {
  const { live, record, shipper, others, standing, intact, view } = course;
  const isUntouched = specDigest(spec) === specDigest(live.spec) && view?.migrator === undefined;
  return writeOf(course, spec, live.metadata.labels, live.metadata.annotations, {
    labels: [],
    annotations: [],
    ...record,
    format: 1,
    owners: withOwner(others, shipper),
    source: standing.kind === "rollback" ? sourceFor(shipper, record) : record?.source,
    stage: record && (isUntouched || record.stage === "bridge") ? record.stage : "kept",
    // To vouch for a spec that another writer has changed would hide that from the newer release.
    ...(intact && digestsFor(course, spec)),
    migrations: withMigrations(record, standing.kind === "peer" ? course.migrations : []),
    reversedFor: isReversed ? shipper.content : record?.reversedFor,
  });
}

/** Whether a write would change anything. A file that differs only in its layout is no reason for one. */
export function differs(write: CrdWrite, from: CrdWrite | Course): boolean {
  const isCourse = "standing" in from;
  const before = isCourse ? { ...from.live.metadata, record: from.record, spec: from.live.spec } : from;
  const sent = isCourse && from.intact ? from.record?.spec : undefined;
  return (
    ![specDigest(before.spec), sent].includes(specDigest(write.spec)) ||
    caBundleOf(write.spec) !== caBundleOf(before.spec) ||
    !equal(write.labels, before.labels) ||
    !equal(write.annotations, withEntries(before.annotations, { [RECORD_ANNOTATION]: undefined })) ||
    !equal({ ...write.record, input: undefined }, { ...before.record, input: undefined })
  );
}

export function metadataDigest({ labels, annotations }: Labelled): string {
  return digest([labels ?? {}, annotations ?? {}]);
}

/** The entries of those, other than crdlift, that have written the CRD's versions; the latest first. */
export function specWriters({ metadata }: Crd): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== "crdlift" && ownsField(entry, ["f:spec", "f:versions"]))
    .sort((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
}

/** When storage last switched, as late as it may have been, and how far objects have been rewritten since. */
export function storageSwitch(course: Course, spec: CrdSpec, now: number): StorageSwitch | undefined {
  const { live, record, shipped } = course;
  const version = storageVersion(spec).name;
  if (!needsRewrite(course) || version !== storageVersion(shipped.crd.spec).name) return undefined;
  const at = (time: number): StorageSwitch => ({ version, since: new Date(time).toISOString() });
  if (version !== storageVersion(live.spec).name) return at(now);
  const recorded = record?.storage?.version === version ? record.storage : undefined;
  // managedFields count in whole seconds.
  const written = Date.parse(specWriters(live)[0]?.time ?? "") + 1_000;
  if (written > (Date.parse(recorded?.since ?? "") || 0)) return at(written);
  return recorded ?? at(now);
}

function writeOf(
  { name, live, shipped, self, standing }: Course,
  spec: CrdSpec,
  labels: Record<string, string> | undefined,
  annotations: Record<string, string> | undefined,
  record: CrdRecord,
): CrdWrite {
  const wasProtected = isProtected(live.metadata.annotations);
  const marks = wasProtected || deployerOf(live.metadata, self)?.ours ? protection(annotations) : {};
  // Argo CD puts its mark back on a CRD that it still renders from `crds/`.
  if (wasProtected) delete marks[ARGO_TRACKING];
  const caBundle = standing.kind === "ahead" ? caBundleFor(shipped.crd, live.spec, spec) : caBundleOf(live.spec);
  return {
    name,
    live,
    spec: caBundle === caBundleOf(spec) ? spec : withCaBundle(spec, caBundle),
    merged: spec !== shipped.crd.spec,
    labels,
    annotations: withEntries(annotations, { ...marks, [RECORD_ANNOTATION]: undefined }),
    record,
  };
}

function digestsFor({ live, record, intact }: Course, spec: CrdSpec): Pick<CrdRecord, "spec" | "storedAs"> {
  const isUnchanged = intact && [record?.spec, specDigest(live.spec)].includes(specDigest(spec));
  return isUnchanged
    ? { spec: record?.spec, storedAs: record?.storedAs }
    : { spec: specDigest(spec), storedAs: undefined };
}

/** A shipped bundle counts only if it is a certificate that no injector will replace, and its webhook is the one in use. */
function caBundleFor({ metadata, spec }: Crd, live: CrdSpec | undefined, written = spec): string | undefined {
  const shipped = caBundleOf(spec);
  const isCertificate = Buffer.from(shipped ?? "", "base64").includes("-----BEGIN CERTIFICATE-----");
  const isInjected = keysOf(metadata.annotations).some((key) => /\/inject-(ca|apiserver-ca)/.test(key));
  const preferred = isCertificate && !isInjected && written.conversion === spec.conversion;
  return (preferred ? shipped : caBundleOf(live)) ?? (isCertificate ? shipped : undefined);
}

function withOwner(others: Shipper[], shipper: Shipper): Shipper[] {
  const name = ({ namespace, release }: Shipper): string => `${namespace}/${release}`;
  return shipper.release === undefined ? others : [...others, shipper].sort((a, b) => (name(a) < name(b) ? -1 : 1));
}

function withMigrations(record: CrdRecord | undefined, shipped: RecordedMigration[]): RecordedMigration[] {
  const recorded = record?.migrations ?? [];
  const current = recorded.map((migration) => shipped.find(({ name }) => name === migration.name) ?? migration);
  return [...current, ...notAmong(shipped, recorded)];
}

function inputOf({ crd, sourceDigest }: ShippedCrd): CrdRecord["input"] {
  return sourceDigest === undefined ? undefined : { source: sourceDigest, metadata: metadataDigest(crd.metadata) };
}

function keysOf(map: Record<string, string> | undefined, more: string[] = []): string[] {
  return [...new Set([...Object.keys(map ?? {}), ...more])].sort();
}
