import { versionNamed, type Crd, type CrdVersion } from "../../model/crd.js";
import { canonical, equal, own, quote } from "../../model/json.js";
import { breaking, type Change, type Pair } from "./change.js";

export function sharedVersions({ before, after }: Pair<Crd>): Pair<CrdVersion>[] {
  return before.spec.versions.flatMap((version) => {
    const next = versionNamed(after.spec, version.name);
    return next ? [{ before: version, after: next }] : [];
  });
}

/** The items of the first list that the second lacks. */
export function without<T>(items: readonly T[] = [], others: readonly T[] = []): T[] {
  const present = new Set(others.map(canonical));
  return items.filter((item) => !present.has(canonical(item)));
}

export function fromTo(before: unknown, after: unknown): string {
  if (before === undefined) return `is now ${quote(after)}`;
  return after === undefined ? `is no longer ${quote(before)}` : `changes from ${quote(before)} to ${quote(after)}`;
}

/** What no rule knows may break anything, so it is never passed in silence. */
export function unknownChanges({ before, after }: Pair<object>, known: ReadonlySet<string>, where = ""): Change[] {
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter((key) => !known.has(key));
  return keys.flatMap((key) => {
    const [was, is] = [before, after].map((side) => own(side as Record<string, unknown>, key));
    if (equal(was, is)) return [];
    return breaking("unknown-change", `${where}${key} ${fromTo(was, is)}, and no rule knows what that means`);
  });
}
