import type { Schema } from "../model/crd.js";
import { canonical, digest, isObject, own, parseObject, setOwn, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import { EACH, formatPath, valueAt, type Path, type Pattern } from "../model/path.js";
import { indexesOf } from "./edit.js";
import { identitiesAt } from "./items.js";

/** The merge's base, on an object that has both shapes. docs/reference/formats.md describes it. */
export const COPIED_ANNOTATION = "crdlift.dev/copied";
/** In place of a digest: no value matches it, so what the path holds counts as a user's. */
export const EDITED = "edited";

const TABLES = ["paths", "sets", "back", "sent", "alone"] as const;
/**
 * Of one end, when the ends last agreed: digests of what it held, and of what `up` or `down` gave it; whether a manifest had
 * it; and whether it was given with none of its sources there.
 */
export type Digests = Partial<Record<(typeof TABLES)[number], string>>;
export type End = { pattern: Pattern; path: Path };
/** An end's part of the next base, and the object in which its list item is known. */
export type Entry = End & { digests: Digests; within: KubeObject };
/** By a pattern's text, then by the indexes that stand for its wildcards. */
type Table = Record<string, Record<string, string>>;

export function short(value: Json | undefined): string | undefined {
  return value === undefined ? undefined : digest(value).slice(0, 12);
}

/** Reads an object's base, and collects its next one. Damaged digests say nothing, so values that differ are a conflict. */
export class Base {
  private readonly stored: Record<string, Table> = {};
  private readonly copies: Json[];
  private readonly indexes = new Map<string, Map<string, string>>();

  /** `ends` are all that the steps read or write. */
  constructor(
    object: KubeObject,
    private readonly ends: readonly Pattern[],
    private readonly schema: Schema,
  ) {
    const parsed = parseObject(object.metadata.annotations?.[COPIED_ANNOTATION]) ?? {};
    for (const name of [...TABLES, "items"]) {
      const table = parsed[name];
      this.stored[name] = isObject(table) && Object.values(table).every(isObject) ? (table as Table) : {};
    }
    this.copies = Array.isArray(parsed.copies) ? parsed.copies : [];
  }

  /** The digests of a target and its sources; undefined if their list item has none. */
  find(object: KubeObject, ends: [End, ...End[]]): Digests[] | undefined {
    const index = this.indexOf(object, ends);
    if (index === undefined) return undefined;
    const [target, ...sources] = ends.map(({ pattern }) => this.digestsAt(pattern, index));
    // Where the ends that were copied are only listed, and both are, nothing says which was written last.
    const [isCopy, ...areCopies] = ends.map(({ pattern }) => this.copies.includes(formatPath(pattern)));
    const isListed = isCopy && !areCopies.includes(true) && target?.paths !== EDITED;
    return [isListed ? { ...target, sets: target?.paths } : (target ?? {}), ...sources];
  }

  /** The object with these digests in place of those of the `replaced` paths. */
  write(object: KubeObject, entries: Entry[], replaced = this.ends): KubeObject {
    const known = new Set([...replaced, ...entries.map(({ pattern }) => pattern)].map(formatPath));
    const lists = [...new Set(entries.map(({ pattern }) => listOf(pattern)))].filter(Boolean);
    const isKept = ([text]: [string, unknown]): boolean =>
      ![...known].some((end) => end === text || end.startsWith(`${text}[`)) &&
      !lists.some((list) => text.startsWith(list));
    const tables: Record<string, Table> = {};
    const note = (name: string, text: string, index: string, value: string): void => {
      const table = (tables[name] ??= {});
      if (!own(table, text)) setOwn(table, text, {});
      setOwn(table[text] ?? {}, index, value);
    };
    for (const name of TABLES)
      tables[name] = Object.fromEntries(Object.entries(this.stored[name] ?? {}).filter(isKept));
    const others = Object.keys(tables.paths ?? {});
    tables.items = Object.fromEntries(
      Object.entries(this.stored.items ?? {}).filter(([list]) => others.some((text) => text.startsWith(list))),
    );
    const merged = new Map<string, Entry>();
    for (const entry of entries) {
      const text = formatPath(entry.path);
      merged.set(text, { ...entry, digests: { ...merged.get(text)?.digests, ...entry.digests } });
    }
    for (const { pattern, path, digests, within } of merged.values()) {
      const index = indexesOf(pattern, path).join();
      for (const name of TABLES) if (digests[name]) note(name, formatPath(pattern), index, digests[name]);
      const isNew = digests.paths && !own(own(tables.items, listOf(pattern)), index);
      const [item] = isNew ? identitiesAt(within, path, this.ends, this.schema) : [];
      if (item) note("items", listOf(pattern), index, item);
    }
    const filled = Object.entries(tables).filter(([, table]) => Object.keys(table).length > 0);
    const text =
      Object.keys(tables.paths ?? {}).length > 0 ? canonical({ format: 1, ...Object.fromEntries(filled) }) : undefined;
    const annotations = withEntries(object.metadata.annotations, { [COPIED_ANNOTATION]: text });
    return { ...object, metadata: { ...object.metadata, annotations } };
  }

  private digestsAt(pattern: Pattern, index: string): Digests {
    const depth = pattern.filter((key) => key === EACH).length;
    const at = depth === 0 || /^[\d,]+$/.test(index) ? index.split(",").slice(0, depth).join() : index;
    const [paths, sets, back, sent, alone] = TABLES.map((name) => own(own(this.stored[name], formatPath(pattern)), at));
    // What a `set` gave may be all that is stored of its path.
    return { paths: paths ?? sets, sets, back, sent, alone };
  }

  /** The index that the item had. Of items that are alike, it is the one that has this one's value at either end. */
  private indexOf(object: KubeObject, ends: [End, ...End[]]): string | undefined {
    const [{ pattern, path }] = ends;
    if (!path.some((key) => typeof key === "number")) return indexesOf(pattern, path).join();
    const keysOf = (item: string, [target, ...sources]: (string | undefined)[]): string[] =>
      [[target, sources], [target, "any"], ["any", sources], []].map((parts) => `${item} ${parts.join(" ")}`);
    const name = ends.map((end) => formatPath(end.pattern)).join();
    let known = this.indexes.get(name);
    if (known === undefined) {
      const items = Object.entries(own(this.stored.items, listOf(pattern)) ?? {});
      const then = (index: string): (string | undefined)[] =>
        ends.map((end) => this.digestsAt(end.pattern, index).paths);
      known = new Map(items.flatMap(([index, item]) => keysOf(item, then(index)).map((key) => [key, index])));
      this.indexes.set(name, known);
    }
    if (known.size === 0) return indexesOf(pattern, path).join();
    const now = ends.map((end) => short(valueAt(object, end.path)));
    for (const item of identitiesAt(object, path, this.ends, this.schema)) {
      const [both, target, source, any] = keysOf(item, now).map((key) => known.get(key));
      if (any !== undefined) return both ?? (target && source ? undefined : (target ?? source ?? any));
    }
    return undefined;
  }
}

function listOf(pattern: Pattern): string {
  return formatPath(pattern.slice(0, pattern.lastIndexOf(EACH) + 1));
}
