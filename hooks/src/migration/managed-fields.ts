import { entryKey, fieldsFrom, membersOf, withMembers, withoutCollisions } from "../model/field-set.js";
import { equal, isObject, parseObject } from "../model/json.js";
import { splitApiVersion, type KubeObject, type ManagedFieldsEntry } from "../model/kube.js";
import { ownsContent, type FieldClaim } from "./ownership.js";

/** Holds, between a write and the one that gives its fields back, whose they were. A crash then loses no owner. */
export const OWNERS_ANNOTATION = "crdlift.dev/owners";

/** Entries at any version but these are moved to `apiVersion`. */
export interface Relabel {
  versions: readonly string[];
  apiVersion: string;
  /** An entry at one of these versions that is later than this time stays: it shows that a client still uses it. */
  spared?: { versions: readonly string[]; after: number };
}

export function isOurUpdate({ manager, operation }: ManagedFieldsEntry): boolean {
  return manager === "crdlift" && operation === "Update";
}

export function needsRelabel({ metadata }: KubeObject, relabel: Relabel | undefined): boolean {
  return relabel !== undefined && (metadata.managedFields ?? []).some((entry) => isStale(entry, relabel));
}

/** Whether an earlier write still has to give back the fields that it changed. */
export function needsRepair({ metadata }: KubeObject): boolean {
  const ours = (metadata.managedFields ?? []).filter(isOurUpdate);
  return metadata.annotations?.[OWNERS_ANNOTATION] !== undefined || ours.some(ownsContent);
}

export function pendingClaims({ metadata }: KubeObject): FieldClaim[] {
  const claims = parseObject(metadata.annotations?.[OWNERS_ANNOTATION])?.claims;
  const isClaim = (claim: unknown): boolean =>
    isObject(claim) && isObject(claim.entry) && Array.isArray(claim.fields) && claim.fields.every(Array.isArray);
  return Array.isArray(claims) ? (claims.filter(isClaim) as unknown as FieldClaim[]) : [];
}

/** The entries with the claims met, our own updates owning no content, and no version that is about to go. */
export function repaired(
  entries: readonly ManagedFieldsEntry[],
  claims: readonly FieldClaim[],
  relabel: Relabel | undefined,
): ManagedFieldsEntry[] {
  const disowned = entries.flatMap((entry) => {
    if (!isOurUpdate(entry)) return [entry];
    const isClaimed = (member: readonly string[]): boolean =>
      claims.some(({ fields }) => fields.some((field) => equal(field, member)));
    const metadata = membersOf(entry.fieldsV1).filter((member) => member[0] === "f:metadata" && !isClaimed(member));
    return metadata.length === 0 ? [] : [{ ...entry, fieldsV1: fieldsFrom(metadata) }];
  });
  const claimed = claims.map(({ entry, fields }) => {
    const current = disowned.find((other) => entryKey(other) === entryKey(entry));
    return withMembers({ ...(current ?? entry), fieldsV1: {} }, fields);
  });
  const relabelled = [...disowned, ...claimed].map((entry) =>
    relabel && isStale(entry, relabel) ? { ...entry, apiVersion: relabel.apiVersion } : entry,
  );
  return withoutCollisions(relabelled);
}

function isStale({ apiVersion = "", manager, time = "" }: ManagedFieldsEntry, { versions, spared }: Relabel): boolean {
  const { version } = splitApiVersion(apiVersion);
  const isSpared = manager !== "crdlift" && spared?.versions.includes(version) && Date.parse(time) > spared.after;
  return !versions.includes(version) && !isSpared;
}
