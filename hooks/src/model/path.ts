import { childrenIn, isObject, own, type Json } from "./json.js";

/** Every item of a list, or every value of a map, written `[*]`. */
export const EACH: unique symbol = Symbol("each");

/** Where one value is in one object. */
export type Path = readonly (string | number)[];
/** A path that may stand for many. */
export type Pattern = readonly (string | number | typeof EACH)[];

const PLAIN_KEY = /^[^.[\]"'*\s]+$/;
const SEGMENT = /(\.?)([^.[\]"'*\s]+)|\[(\*|0|[1-9]\d{0,3})\]|\[("(?:[^"\\]|\\.)*")\]|\['([^']*)'\]/y;

/** Reads `spec.rules[*].host`, `spec.targets[0]` and `spec.labels["a.b/c"]`. Throws a SyntaxError on anything else. */
export function parsePattern(text: string): Pattern {
  const segments: Pattern[number][] = [];
  const segment = new RegExp(SEGMENT);
  while (segment.lastIndex < text.length) {
    const at = segment.lastIndex;
    const [found, dot, key, index, doubleQuoted, singleQuoted] = segment.exec(text) ?? [];
    const misplaced = key === undefined ? at === 0 && index !== undefined : (dot === "") !== (at === 0);
    if (found === undefined || misplaced) throw new SyntaxError(`unexpected text at character ${at + 1}`);
    if (index !== undefined) segments.push(index === "*" ? EACH : Number(index));
    else segments.push(key ?? singleQuoted ?? (JSON.parse(doubleQuoted ?? "") as string));
  }
  if (segments.length === 0) throw new SyntaxError("the path is empty");
  return segments;
}

export function isPattern(text: string): boolean {
  try {
    return parsePattern(text).length > 0;
  } catch {
    return false;
  }
}

export function formatPath(path: Pattern): string {
  return path
    .map((segment, i) => {
      if (typeof segment !== "string") return segment === EACH ? "[*]" : `[${segment}]`;
      if (!PLAIN_KEY.test(segment)) return `[${JSON.stringify(segment)}]`;
      return i === 0 ? segment : `.${segment}`;
    })
    .join("");
}

/** Whether `path` is `prefix` or lies under it. `[*]` on either side matches any index or key. */
export function startsWith(path: Pattern, prefix: Pattern): boolean {
  return prefix.length <= path.length && prefix.every((segment, i) => sameSegment(segment, path[i]));
}

function sameSegment(a: Pattern[number], b: Pattern[number] | undefined): boolean {
  return a === b || a === EACH || b === EACH;
}

export function overlaps(a: Pattern, b: Pattern): boolean {
  return startsWith(a, b) || startsWith(b, a);
}

export function anyIndex(path: Pattern): Pattern {
  return path.map((segment) => (typeof segment === "number" ? EACH : segment));
}

export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  let value = root;
  for (const segment of path) {
    if (typeof segment === "number") value = Array.isArray(value) ? value[segment] : undefined;
    else value = isObject(value) ? own(value, segment) : undefined;
  }
  return value;
}

/** The paths that a pattern stands for in this value, of those that hold something. */
export function expand(root: Json | undefined, pattern: Pattern, at: Path = []): Path[] {
  if (root === undefined) return [];
  const segment = pattern[at.length];
  if (segment === undefined) return [at];
  if (segment !== EACH) return expand(valueAt(root, [segment]), pattern, [...at, segment]);
  return childrenIn(root).flatMap(([key, member]) => expand(member, pattern, [...at, key]));
}

/** Each parent of a path, outermost first, and then the path, as text. */
export function lineage(path: Path): string[] {
  return path.map((_, i) => formatPath(path.slice(0, i + 1)));
}
