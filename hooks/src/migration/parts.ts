import { childrenIn, equal, isObject, own, setOwn, type Json } from "../model/json.js";
import { valueAt, type Path } from "../model/path.js";

/** Whether a value has all that another has, as when a move fills in one field of a list's items. */
export function onlyAdds(before: Json | undefined, after: Json | undefined): boolean {
  if (typeof before !== "object" || before === null || typeof after !== "object") return equal(before, after);
  if (
    Array.isArray(before) !== Array.isArray(after) ||
    (Array.isArray(before) && before.length !== childrenIn(after).length)
  )
    return false;
  return childrenIn(before).every(([key, member]) => onlyAdds(member, valueAt(after, [key])));
}

/** The value, with those fields of another that it lacks and that are kept. Undefined if their list items can't be matched. */
export function withFieldsOf(
  value: Json,
  other: Json | undefined,
  isKept: (below: Path) => boolean,
  at: Path = [],
): Json | undefined {
  if (Array.isArray(value) && Array.isArray(other)) {
    const merged = (item: Json, i: number): Json | undefined => withFieldsOf(item, other[i], isKept, [...at, i]);
    if (other.every((_, i) => equal(merged({}, i), {}))) return value;
    const items = value.map(merged);
    const isAligned = value.length === other.length && items.filter((item, i) => !equal(item, other[i])).length <= 1;
    return isAligned && items.every((item) => item !== undefined) ? items : undefined;
  }
  if (!isObject(value) || !isObject(other)) return value;
  for (const [key, member] of Object.entries(other)) {
    const mine = own(value, key);
    const merged = mine === undefined ? member : withFieldsOf(mine, member, isKept, [...at, key]);
    if (merged === undefined && mine !== undefined) return undefined;
    if (merged !== undefined && (mine !== undefined || isKept([...at, key]))) setOwn(value, key, merged);
  }
  return value;
}
