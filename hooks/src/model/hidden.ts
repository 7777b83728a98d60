import { childrenIn, isObject, quote, type Json } from "./json.js";

// An object's strings may be a tenant's secrets, and messages end up in logs, Events and pull requests. So they are taken
// out where a message is made, and no way of printing one can leak them.

export const HIDDEN = "(hidden)";

/** A shorter string is hidden only as a whole word, and the shortest only between quotes, or no message would be left. */
const LONG = 8;
const WORD = 4;
/** A message may cut a string short, so this much of its start is enough to know it by. */
const START = 16;

let isHiding = true;
const schemaWords = new Set<string>();

/** For `--show-values`, and for the commands that work on the user's own files. It lasts for the process. */
export function showValues(show = true): void {
  isHiding = !show;
}

export function hidesValues(): boolean {
  return isHiding;
}

/** A schema's enum values are the chart author's words, and no secret. */
export function showWords(words: readonly Json[] = []): void {
  for (const word of words) if (typeof word === "string") schemaWords.add(word);
}

function isSecret(text: string): boolean {
  return isHiding && text !== "" && !schemaWords.has(text);
}

/** With its keys, numbers and booleans. */
export function masked<T>(value: T): T;
export function masked(value: unknown): unknown {
  if (typeof value === "string") return isSecret(value) ? HIDDEN : value;
  if (Array.isArray(value)) return (value as unknown[]).map(masked);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, masked(member)]));
}

/** A value from an object, or computed from one, as a message may quote it. */
export function quoteValue(value: unknown, limit?: number): string {
  return quote(masked(value), limit);
}

/** Somebody else's text, such as a webhook's reason, without the strings of the values that it may be about. */
export function hideIn(text: string, ...values: unknown[]): string {
  if (!isHiding) return text;
  const isCovered = new Uint8Array(text.length);
  for (const secret of stringsIn(values as Json).filter(isSecret)) {
    // Each language escapes these characters in its own way, and leaves what is between them alone.
    const pieces = secret.split(/["'\\<>&\p{C}]/u).filter((piece) => piece.length >= LONG);
    for (const piece of new Set([secret, ...pieces])) cover(text, piece, isCovered);
  }
  if (!isCovered.includes(1)) return text;
  return text
    .split("")
    .map((unit, i) => (isCovered[i] ? (isCovered[i - 1] ? "" : HIDDEN) : unit))
    .join("");
}

function cover(text: string, secret: string, isCovered: Uint8Array): void {
  const start = secret.slice(0, START);
  for (let from = text.indexOf(start); from >= 0; from = text.indexOf(start, from + 1)) {
    let to = from + start.length;
    while (to - from < secret.length && text[to] === secret[to - from]) to++;
    const around = `${text[from - 1] ?? " "}${text[to] ?? " "}`;
    const standsAlone = secret.length >= WORD ? /^[^\w.]\W$/.test(around) : /^["'`]["'`\\]$/.test(around);
    if (secret.length >= LONG || standsAlone) isCovered.fill(1, from, to);
  }
}

/** Of a Kubernetes object's type and metadata, only labels and annotations are its owner's text: the rest are names. */
function stringsIn(root: Json): string[] {
  const strings: string[] = [];
  const pending: [Json | undefined, number][] = [[root, 0]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [value, depth] = next;
    if (typeof value === "string") strings.push(value);
    const content = depth === 1 && isObject(value) && isObject(value.metadata) ? contentOf(value) : value;
    for (const [, child] of childrenIn(content)) pending.push([child, depth + 1]);
  }
  return strings;
}

function contentOf(object: Record<string, Json | undefined>): Json {
  const { labels, annotations } = object.metadata as Record<string, Record<string, string> | undefined>;
  // These hold copies of the object's keys, which a message needs for its paths.
  const own = Object.entries(annotations ?? {}).filter(([key]) => !/^crdlift\.dev\/|\/last-applied-config/.test(key));
  return { ...object, apiVersion: null, kind: null, metadata: [labels ?? null, own.map(([, value]) => value)] };
}
