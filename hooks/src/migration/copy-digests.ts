import { digest, isObject, own, parseJson, setOwn, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { expand, formatPath, overlaps, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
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

export function isStamped({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[COPIED_ANNOTATION] !== undefined;
}

/**
 * The annotation for an object in which `ends` agree, except at the paths that are `ahead` of their other end: those
 * keep their digests, and so stay the later side. Ends that only another release's migrations know keep theirs too.
 */
export function stamp(
  object: KubeObject,
  ends: { known: readonly Pattern[]; stamped: boolean },
  ahead: readonly Path[],
): string | undefined {
  const earlier = digestsOf(object);
  const known = ends.known.map(formatPath);
  const paths = Object.fromEntries(Object.entries(earlier).filter(([end]) => !known.includes(end)));
  for (const end of ends.stamped ? ends.known : []) {
    const found = expand(object, end).map((path) => {
      const index = indexesOf(end, path).join();
      const then = ahead.some((other) => overlaps(other, path)) && own(own(earlier, formatPath(end)), index);
      return [index, then || short(valueAt(object, path))];
    });
    if (found.length > 0) setOwn(paths, formatPath(end), Object.fromEntries(found) as Record<string, string>);
  }
  const entries = Object.entries(paths).sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.length === 0 ? undefined : stringifyJson({ format: 1, paths: Object.fromEntries(entries) });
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
    return isObject(stored) && isObject(stored.paths) && Object.values(stored.paths).every(isObject)
      ? (stored.paths as Digests)
      : {};
  } catch {
    // Damaged digests say nothing, so values that differ are a conflict, and neither is lost.
    return {};
  }
}

function short(value: unknown): string {
  return digest(value).slice(0, 12);
}
