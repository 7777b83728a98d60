import { equal, isObject, own, type Json, type JsonObject } from "./json.js";
import type { Path } from "./path.js";

/** A webhook or a policy, and the writes that it is asked about. Its selectors are ignored, so it may apply. */
export interface AdmissionController {
  name: string;
  mutates: boolean;
  /** It stands for those that may not be listed, of which there may be none. */
  isUnseen?: boolean;
  rules: { apiGroups?: string[]; resources?: string[]; operations?: string[] }[];
}

/** Stands for whatever can't be seen, and so may change any write. */
export function unseenMutator(name: string): AdmissionController {
  return { name, mutates: true, rules: [{ apiGroups: ["*"], resources: ["*"], operations: ["*"] }], isUnseen: true };
}

/** From 1.37 an API server can load webhooks and policies from files, which no API lists. So may one of unknown version. */
export function unlistedAdmission(kubernetes = Infinity): AdmissionController[] {
  return kubernetes >= 37 ? [unseenMutator("a webhook or policy in the API server's own files")] : [];
}

/** The names of those that may change, and of those that may only refuse, a write to one resource. */
export interface Admission {
  mutating: string[];
  validating: string[];
}

export function admissionFor(controllers: readonly AdmissionController[], group: string, plural: string): Admission {
  const has = (list: string[] = [], ...wanted: string[]): boolean =>
    list.some((item) => ["*", ...wanted].includes(item.split("/")[0] ?? ""));
  const matching = controllers.filter(({ rules }) =>
    rules.some(
      (rule) => has(rule.apiGroups, group) && has(rule.resources, plural) && has(rule.operations, "CREATE", "UPDATE"),
    ),
  );
  const names = (mutates: boolean): string[] => matching.filter((at) => at.mutates === mutates).map(({ name }) => name);
  return { mutating: names(true), validating: names(false) };
}

export function describeMutators({ mutating }: Admission): string {
  return mutating.join(" or ") || "admission";
}

export function isAdmissionDenial(message: string): boolean {
  return /admission webhook ".*" denied|AdmissionPolicy '/.test(message);
}

/** Rule 10: the values that were sent, and that the reply lacks or has otherwise. What it adds is no loss. */
export function lostValues(sent: JsonObject, reply: JsonObject): Path[] {
  return lostUnder({ ...sent, apiVersion: undefined, metadata: undefined }, reply, []);
}

function lostUnder(sent: Json | undefined, kept: Json | undefined, at: Path): Path[] {
  if (sent === undefined || sent === null || equal(sent, kept)) return [];
  if (isObject(sent)) {
    const parent = isObject(kept) ? kept : undefined;
    return Object.keys(sent).flatMap((key) => lostUnder(sent[key], own(parent, key), [...at, key]));
  }
  if (!Array.isArray(sent)) return [at];
  const items = Array.isArray(kept) ? kept : [];
  // A webhook may insert items, or sort them.
  return sent.flatMap((item, i) => {
    const lost = lostUnder(item, items[i], [...at, i]);
    return lost.length > 0 && items.some((other) => lostUnder(item, other, []).length === 0) ? [] : lost;
  });
}
