import { digest, isObject, own, parseJson, setOwn, stringifyJson, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { expand, formatPath, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { indexesOf } from "./edit.js";

/** On an object that holds both shapes: what each end of a move held when the two last agreed. */
export const COPIED_ANNOTATION = "crdlift.dev/copied";

/** By the text of a path, then by its indexes. */
type Digests = Record<string, Record<string, string>>;

/** One end of a move: how it is now, and how each item of its list was. */
interface End {
  now: string;
  index: string;
  then: Record<string, string>;
}

export function stamp(object: JsonObject, ends: readonly Pattern[]): string {
  const paths: Digests = {};
  for (const end of ends) {
    const found = expand(object, end).map((path) => [indexesOf(end, path).join(), short(valueAt(object, path))]);
    if (found.length > 0) setOwn(paths, formatPath(end), Object.fromEntries(found) as Record<string, string>);
  }
  return stringifyJson({ format: 1, paths: Object.fromEntries(Object.entries(paths).sort()) });
}

/** Which of two stored values is the later one; undefined if both changed, or nothing says. */
export function laterSide(
  object: KubeObject,
  ends: readonly Pattern[],
  from: Path,
  to: Path,
): "from" | "to" | undefined {
  const digests = digestsOf(object);
  const [source, target] = [from, to].map((path) => endAt(object, digests, ends, path));
  if (!source || !target) return undefined;
  const sourceKept = (index: string): boolean => own(source.then, index) === source.now;
  const targetKept = (index: string): boolean => own(target.then, index) === target.now;
  // Items may have been reordered, so look at the others when this one's place says nothing.
  const others = Object.keys(target.then);
  if (others.some((index) => sourceKept(index) && targetKept(index))) return "to";
  if (sourceKept(source.index)) return "to";
  if (targetKept(target.index)) return "from";
  if (others.some(sourceKept) === others.some(targetKept)) return undefined;
  return others.some(sourceKept) ? "to" : "from";
}

function endAt(object: KubeObject, digests: Digests, ends: readonly Pattern[], path: Path): End | undefined {
  for (const end of ends.filter((pattern) => startsWith(path, pattern)).sort((a, b) => b.length - a.length)) {
    const then = own(digests, formatPath(end));
    const now = short(valueAt(object, path.slice(0, end.length)));
    if (isObject(then)) return { now, index: indexesOf(end, path).join(), then };
  }
  return undefined;
}

function digestsOf(object: KubeObject): Digests {
  try {
    const stored = parseJson(object.metadata.annotations?.[COPIED_ANNOTATION] ?? "{}");
    return isObject(stored) && isObject(stored.paths) ? (stored.paths as Digests) : {};
  } catch {
    // Damaged digests say nothing, so values that differ are a conflict, and neither is lost.
    return {};
  }
}

function short(value: unknown): string {
  return digest(value).slice(0, 12);
}
