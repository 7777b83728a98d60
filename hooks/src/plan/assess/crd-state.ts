import { destination, isMove, type Step } from "../../migration/step.js";
import { schemaOf, specWriters, storageVersion, type Crd, type CrdSpec } from "../../model/crd.js";
import type { CrdRecord, Owner } from "../../model/record.js";
import { describeIdentity, sameRelease, type Identity } from "../../model/settings.js";
import { compareVersions, crdVersionOf } from "../../model/version.js";
import { hasPlace } from "../../schema/walk.js";
import { isIntact } from "./foreign-webhook.js";

/** Where a shipped CRD stands in a cluster. docs/contributors/architecture.md has the moves from each state. */
export type CrdState =
  | { kind: "absent" }
  /** Absent, although `pre` has made sure of it. */
  | { kind: "vanished" }
  /** The live copy is an older one, or has migrations to come. */
  | { kind: "outdated" }
  /** crdlift wrote it for this very copy, and another writer has replaced its spec since. */
  | { kind: "overwritten"; by?: string }
  /** Written for this very copy: between the phases; with more that is in use; or just as shipped. */
  | { kind: "bridged" | "retaining" | "current" }
  /** The live copy is from a later revision of this release. */
  | { kind: "returning" }
  /** The same, but another owner still needs that copy, or a policy forbids going back. */
  | { kind: "rolled-back"; newer: string }
  /** Somebody else has installed a newer copy. */
  | { kind: "superseded"; newer: string }
  /** Another living owner ships a different copy, and nothing says which is newer. */
  | { kind: "contested"; other: string };

export type LiveCrdState = Exclude<CrdState, { kind: "absent" | "vanished" }>;

export interface StateFacts {
  me: Owner;
  shipped: Crd;
  live?: Crd;
  record?: CrdRecord;
  others: Owner[];
  /** Recorded with the CRD, and not shipped. */
  unknown: Step[];
  /** Whether the live spec was written without some shipped step in mind. */
  hasNewSteps: boolean;
  /** Whether the deployer says that this release is an earlier one. */
  rollback: boolean;
  /** Whether admission has denied this run the way back. */
  isDenied?: boolean;
  /** Whether this is `post`, or this run has seen the CRD before. */
  isExpected: boolean;
}

export function stateOf(facts: StateFacts): CrdState {
  const { me, live, record } = facts;
  if (live === undefined) return { kind: facts.isExpected ? "vanished" : "absent" };
  const held = heldBack(facts, live);
  const isNewest = facts.others.every((other) => (order(me, other) ?? (other.content === me.content ? 0 : -1)) >= 0);
  if (held?.kind === "rolled-back" && isNewest && !facts.isDenied) return { kind: "returning" };
  if (held) return held;
  if (record?.source?.content !== me.content) return { kind: "outdated" };
  if (!isIntact(live, record)) return { kind: "overwritten", by: specWriters(live)[0]?.manager };
  if (facts.hasNewSteps) return { kind: "outdated" };
  return { kind: ({ bridge: "bridged", kept: "retaining", final: "current" } as const)[record.stage] };
}

/** Rule 5: whether the release may take anything away. */
export function isAhead({ kind }: LiveCrdState): boolean {
  switch (kind) {
    case "outdated":
    case "returning":
    case "overwritten":
    case "bridged":
    case "retaining":
    case "current":
      return true;
    case "rolled-back":
    case "superseded":
    case "contested":
      return false;
  }
}

/** Whether the live spec is one that crdlift wrote for this very copy, and so needs no new bridge. */
export function isWrittenForRelease({ kind }: LiveCrdState): boolean {
  return kind === "bridged" || kind === "retaining" || kind === "current";
}

/** An older release removes nothing, and neither does one that can't be ordered. */
function heldBack(facts: StateFacts, live: Crd): CrdState | undefined {
  const { me, record, others } = facts;
  const source = sourceFor(me, record);
  // A step can change what a value means and leave the schema as it is.
  const rivals = others.filter(
    (other) => other.content !== me.content || (facts.unknown.length > 0 && order(me, other) === -1),
  );
  const newerRival = rivals.find((rival) => (order(me, rival) ?? looseOrder(me, rival) ?? 0) < 0);
  if (newerRival) {
    const before = record?.owners.find((owner) => sameRelease(me, owner));
    const goesBack = before !== undefined && (facts.rollback || compareAppVersions(me, before) === -1);
    return { kind: goesBack ? "rolled-back" : "superseded", newer: describeIdentity(newerRival) };
  }

  const isOwn = source !== undefined && sameRelease(me, source);
  const liveVersion = crdVersionOf(live.metadata);
  const position =
    compareVersions(me.crdVersion, liveVersion) || (isOwn ? compareAppVersions(me, source) : undefined) || 0;
  const newer = source ? describeIdentity(source) : `version ${liveVersion}`;
  if (position < 0) return { kind: isOwn ? "rolled-back" : "superseded", newer };
  // `helm rollback` also goes forward again, to the very release that the CRD came from.
  const isSource = isOwn && source.content === me.content && (facts.unknown.length === 0 || !!record?.rollback);
  const goesBack = facts.rollback && !isSource;
  if (position === 0 && (goesBack || (isOwn && !isSource && rivals.length === 0 && predatesMigration(facts)))) {
    return { kind: "rolled-back", newer: source ? newer : "a later revision" };
  }
  const unordered = rivals.find((rival) => !order(me, rival));
  return unordered && { kind: "contested", other: describeIdentity(unordered) };
}

/** The release that the live CRD came from. Of several that ship the same copy, this one is preferred. */
export function sourceFor(me: Identity, record: CrdRecord | undefined): Owner | undefined {
  const source = record?.source;
  if (source === undefined || sameRelease(me, source)) return source;
  return record?.owners.find((owner) => sameRelease(me, owner) && owner.content === source.content) ?? source;
}

/** For two runs of one release. The hooks of two of its subcharts count their versions separately. */
export function compareAppVersions(a: Identity, b: Identity): number | undefined {
  return a.scope === b.scope || a.chart === b.chart ? compareVersions(a.appVersion, b.appVersion) : undefined;
}

export function order(me: Owner, other: Owner): number | undefined {
  const sameChart = me.chart !== undefined && me.chart === other.chart;
  return (
    compareVersions(me.crdVersion, other.crdVersion) ||
    (sameChart ? compareVersions(me.appVersion, other.appVersion) : undefined)
  );
}

/** Versions of charts that may not be the same are good enough to hold back, though not to go ahead. */
function looseOrder(me: Owner, other: Owner): number | undefined {
  return me.chart === undefined || other.chart === undefined
    ? compareVersions(me.appVersion, other.appVersion)
    : undefined;
}

/** A reverted commit looks like any other sync, but its schema is the one that a recorded migration led away from. */
function predatesMigration({ shipped, unknown }: Pick<StateFacts, "shipped" | "unknown">): boolean {
  const schema = schemaOf(storageVersion(shipped.spec));
  return unknown.filter(isMove).some(({ path: from }) => {
    const end = destination(from, unknown);
    return end !== undefined && hasPlace(schema, from) && !hasPlace(schema, end);
  });
}

/** Whether a release has the schema that recorded steps lead to, and has only stopped shipping them. */
export function hasOnlyNewShape(spec: CrdSpec, unknown: Step[]): boolean {
  const schema = schemaOf(storageVersion(spec));
  const moves = unknown.filter((step) => isMove(step) && step.vacates);
  const isDone = ({ path }: Step): boolean =>
    !hasPlace(schema, path) && hasPlace(schema, destination(path, unknown) ?? path);
  return moves.length > 0 && moves.every(isDone);
}
