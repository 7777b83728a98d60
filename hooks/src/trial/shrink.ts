import { put, remove } from "../migration/edit.js";
import { childrenIn, clone, isNumeric, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt, type Path } from "../model/path.js";

const IDENTITY = ["apiVersion", "kind", "metadata", "metadata.name"];

/** Takes fields and items away, and makes values plainer, for as long as the object still `fails`. */
export function shrink(start: KubeObject, fails: (object: KubeObject) => boolean): KubeObject {
  let object = start;
  const accepts = (path: Path, value?: Json): boolean => {
    const smaller = clone(object);
    if (value === undefined) remove(smaller, path);
    else put(smaller, path, value);
    if (!fails(smaller)) return false;
    object = smaller;
    return true;
  };
  const visit = (path: Path): void => {
    const isFixed = path.length === 0 || IDENTITY.includes(path.join("."));
    if (!isFixed && (accepts(path) || plainer(valueAt(object, path)).some((value) => accepts(path, value)))) return;
    // From the end, so that an item that goes shifts none that is still to come.
    for (const [key] of childrenIn(valueAt(object, path)).reverse()) visit([...path, key]);
  };
  for (let last: KubeObject | undefined; last !== object;) {
    last = object;
    visit([]);
  }
  return object;
}

/** Each is shorter, or nearer to zero, so that shrinking ends. */
function plainer(value: Json | undefined): Json[] {
  if (isNumeric(value)) return below(Math.abs(Number(value))).map((size) => (value < 0 ? 0 - size : size));
  if (Array.isArray(value)) return value.length > 3 ? below(value.length).map((size) => value.slice(0, size)) : [];
  if (typeof value !== "string" || value.length < 2) return [];
  return ["a", ...below(value.length).flatMap((size) => [...value].slice(0, size).join("") || [])].filter(
    (text) => text !== value,
  );
}

/** Whole numbers from zero up to just below a size, closing in by halves, so that a limit is found in a few tries. */
function below(size: number): number[] {
  const whole = Math.ceil(size);
  const gaps = Array.from({ length: Math.ceil(Math.log2(whole + 1)) }, (_, i) => Math.floor(whole / 2 ** i));
  return gaps.map((gap) => whole - gap).filter((smaller) => smaller < size);
}
