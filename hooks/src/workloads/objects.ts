import type { Condition, Metadata } from "../model/kube.js";

type WithMetadata = { metadata: Metadata };

/** The first condition of one of these types whose status is True. */
export function trueCondition(conditions: readonly Condition[] | undefined, ...types: string[]): Condition | undefined {
  return conditions?.find(({ type, status }) => types.includes(type) && status === "True");
}

export function isOwnedBy({ metadata }: WithMetadata, owner: WithMetadata): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

/** For `sort`: the oldest first. */
export function byCreation(a: WithMetadata, b: WithMetadata): number {
  return (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? "");
}
