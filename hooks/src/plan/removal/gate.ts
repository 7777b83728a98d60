import { isOurs, type Claim } from "../../model/deployer.js";

/** What was read that lets something go. Only the gate makes it, and a step that removes can't be made without it. */
export type Evidence = readonly string[] & { readonly passedGate: unique symbol };

/** A claim that keeps something, with what the user can do about it. */
export interface Hold extends Claim {
  remedy?: string;
  object?: string;
  /** The release or deployer behind it, where there is one. */
  claimants?: string[];
}

export type Verdict = { kind: "remove"; evidence: Evidence } | { kind: "keep"; holds: [Hold, ...Hold[]] };

/** A place where a claim could have been, which was read and had none. */
export function cleared(description: string): Claim {
  return { whose: "ours", description };
}

/** Rule 9, the one gate: a thing goes only if something was read, and every claim on it is ours. */
export function decideRemoval(claims: readonly Hold[]): Verdict {
  const [hold, ...more] = claims.filter((claim) => !isOurs(claim));
  if (hold) return { kind: "keep", holds: [hold, ...more] };
  if (claims.length === 0)
    return { kind: "keep", holds: [{ whose: "unknown", description: "nothing says that it may go" }] };
  return {
    kind: "remove",
    evidence: [...new Set(claims.map(({ description }) => description))] as unknown as Evidence,
  };
}
