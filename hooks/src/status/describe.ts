import { pathOf, resourceOf } from "../cluster/paths.js";
import { isEstablished } from "../doctor/read/crds.js";
import { progressOf } from "../migration/progress.js";
import { readableVersion, schemaOf, specWriters, storageVersion, type Crd, type CrdSpec } from "../model/crd.js";
import type { Json } from "../model/json.js";
import { parsePattern, type Pattern } from "../model/path.js";
import { readRecord, type CrdRecord } from "../model/record.js";
import { crdVersionOf } from "../model/version.js";
import { isIntact } from "../plan/assess/foreign-webhook.js";
import { nodeAt } from "../schema/walk.js";
import { ownersOf, type Claim } from "./owners.js";
import { positionOf, type Wanted } from "./position.js";
import { extrasOf, unconvertedFields, versionsDigest } from "./shapes.js";
import type { CrdStatus, Kept, State } from "./types.js";

/** A CRD without its schemas, which are most of its size. */
export interface Described {
  status: CrdStatus;
  claims: Claim[];
  /** Where its objects are listed. Absent when no version is served. */
  objectsPath?: string;
  /** Enough to list them at every version. */
  spec: CrdSpec;
  /** By kept field: where to look in an object, and the value that does not count as set. */
  searches: Map<string, { pattern: Pattern; fallback?: Json }>;
}

export function describe(live: Crd, wanted: Wanted | undefined): Described {
  const { metadata, spec } = live;
  const read = readRecord(metadata);
  const record = read === "unreadable" ? undefined : read;
  const shipped = wanted?.crds.get(metadata.name);
  const comparison = wanted && shipped && positionOf(live, record, shipped, wanted);
  const kept = keptIn(live, record, comparison?.position === "same" ? shipped : undefined);
  const unconverted = unconvertedFields(spec);
  const version = readableVersion(spec);
  const state = stateOf(live, read);
  const status: CrdStatus = {
    name: metadata.name,
    state,
    overwrittenBy: state === "overwritten" ? specWriters(live)[0]?.manager : undefined,
    since: record?.stage === "bridge" ? (record.since ?? specWriters(live)[0]?.time) : undefined,
    owners: [],
    crdVersion: crdVersionOf(metadata),
    digest: versionsDigest(spec),
    served: spec.versions.flatMap(({ name, served }) => (served ? name : [])),
    storage: storageVersion(spec).name,
    stored: live.status?.storedVersions ?? [],
    kept,
    migrating: (record?.stage === "kept" && progressOf(record).post !== undefined) || undefined,
    unconverted: unconverted.length > 0 ? unconverted.slice(0, 20) : undefined,
    position: comparison?.position,
    positionReason: comparison?.reason,
  };
  const searches: Described["searches"] = new Map();
  for (const field of kept.flatMap((entry) => ("field" in entry ? entry.field : []))) {
    const pattern = parsePattern(field);
    if (version) searches.set(field, { pattern, fallback: nodeAt(schemaOf(version), pattern)?.default });
  }
  const objectsPath = version && isEstablished(live) ? pathOf(resourceOf(spec, version.name)) : undefined;
  const versions = spec.versions.map(({ name, served, storage }) => ({ name, served, storage }));
  return { status, claims: ownersOf(metadata, record), objectsPath, spec: { ...spec, versions }, searches };
}

export function missing(name: string): CrdStatus {
  const comparison = { position: "behind", positionReason: "it is not in the cluster" } as const;
  return { name, state: "missing", owners: [], served: [], stored: [], kept: [], ...comparison };
}

function stateOf(live: Crd, record: CrdRecord | "unreadable" | undefined): State {
  if (live.metadata.deletionTimestamp) return "terminating";
  if (!isEstablished(live)) return "not-established";
  if (record === undefined || record === "unreadable") return record ?? "unrecorded";
  return record.spec === undefined || isIntact(live, record) ? record.stage : "overwritten";
}

/** An older record says only that something is kept. The shipped copy then shows what. */
function keptIn(live: Crd, record: CrdRecord | undefined, shipped: Crd | undefined): Kept[] {
  if (record?.kept?.length) {
    return record.kept.flatMap((entry): Kept[] => {
      if ("field" in entry) return [{ field: entry.field, for: entry.for }];
      // A later release may keep things of another kind.
      return "version" in entry ? [{ version: entry.version, for: entry.for }] : [];
    });
  }
  if (record?.stage !== "kept" || !shipped) return [];
  const { versions, fields } = extrasOf(live.spec, shipped.spec);
  return [...versions.map((version) => ({ version, for: [] })), ...fields.map((field) => ({ field, for: [] }))];
}
