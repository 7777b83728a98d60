import { isCollection, type ParsedNode } from "yaml";
import { isObject, own, type Json } from "../model/json.js";
import { startsWith, type Path } from "../model/path.js";
import { commentsIn, entriesOf, type Entry } from "./block-entries.js";
import { isUnchanged, keysInOrder, matchItems, scalarText, sourceOf, type Edit } from "./edit.js";
import { FlowWriter } from "./flow-style.js";

/** Writes a block-style document anew, line by line. A value that moves takes its text and comments along. */
export class BlockWriter {
  private readonly roots: Entry[];
  /** The entries that have a place in the result. The comments of the others stay where they were. */
  private readonly placed = new Set<Entry>();
  private readonly indent: { map: number; list: number };

  constructor(
    private readonly edit: Edit,
    root: ParsedNode,
    before: Json,
  ) {
    this.roots = entriesOf(edit.text, root, before, Infinity);
    this.indent = { map: indentOf(this.roots, "string") ?? 2, list: indentOf(this.roots, "number") ?? 2 };
  }

  write(after: Json): string {
    const { text } = this.edit;
    const { start = 0, column = 0 } = this.roots[0] ?? {};
    // The first pass finds out what is placed.
    this.collection(this.roots, after, [], column);
    const lines = this.collection(this.roots, after, [], column);
    return text.slice(0, start - column) + lines.join("\n") + text.slice(this.roots.at(-1)?.end);
  }

  private collection(old: Entry[], after: Json, path: Path, column: number): string[] {
    const left = (entry: Entry | undefined): string[] => this.commentsLeftBy(entry).map((line) => pad(column) + line);
    if (Array.isArray(after)) {
      const items = old.filter(({ key }) => typeof key === "number");
      const matches = matchItems(
        items.map(({ value }) => value),
        after,
      );
      const lines = after.flatMap((item, i) => this.entry(items[matches[i] ?? -1], item, [...path, i], column));
      return [...lines, ...old.flatMap(left)];
    }
    const object = isObject(after) ? after : {};
    const byKey = new Map(old.map((entry) => [String(entry.key), entry]));
    return keysInOrder([...byKey.keys()], object, path, this.edit).flatMap((key) => {
      const value = own(object, key);
      return value === undefined ? left(byKey.get(key)) : this.entry(byKey.get(key), value, [...path, key], column);
    });
  }

  private entry(here: Entry | undefined, value: Json, path: Path, column: number): string[] {
    const old = here ?? this.movedTo(path);
    const key = path.at(-1);
    const { text } = this.edit;
    const label = this.labelFor(key ?? "", old);
    if (old === undefined) return this.rewritten(undefined, label, value, path, column);
    this.placed.add(old);
    const shifted = (line: string): string => shift(line, column - old.column);
    const lead = old.lead.map(shifted);
    if (typeof old.key !== typeof key || !isUnchanged(old.node, old.value, value, this.edit)) {
      return [...lead, ...this.rewritten(old, label, value, path, column)];
    }
    this.placeAll(old);
    const [first, ...rest] = text.slice(old.labelEnd, old.end).split("\n");
    return [...lead, pad(column) + label + first, ...rest.map(shifted)];
  }

  /** A dash, or the key as its author spelt it. */
  private labelFor(key: string | number, old: Entry | undefined): string {
    if (typeof key === "number") return "-";
    return old?.key === key ? this.edit.text.slice(old.start, old.labelEnd) : scalarText(key);
  }

  private rewritten(old: Entry | undefined, label: string, value: Json, path: Path, column: number): string[] {
    const isItem = typeof path.at(-1) === "number";
    const opening = pad(column) + label + (isItem ? "" : ":");
    const comments = old ? this.ownComments(old) : [];
    const remark = comments.map((comment) => ` ${comment}`).join("");
    const children = old?.children ?? [];
    const isFilled = typeof value === "object" && value !== null && Object.keys(value).length > 0;
    if (old && isFilled && isCollection(old.node) && old.node.flow && old.node.items.length > 0) {
      const flow = new FlowWriter(this.edit, false).write(old.node, old.value, value, path);
      const lost = comments.filter((comment) => !flow.includes(comment));
      return [[opening, flow, ...lost].join(" ")];
    }
    if (!isFilled) {
      const left = children.flatMap((child) => this.commentsLeftBy(child)).map((line) => pad(column) + line);
      const [first, ...rest] = scalarLines(value, old?.node, column + this.indent.map);
      return [...left, `${opening} ${first}${remark}`, ...rest];
    }
    const [child] = children;
    const isAlike =
      old && child && typeof old.key === typeof path.at(-1) && (typeof child.key === "number") === Array.isArray(value);
    const underKey = Array.isArray(value) ? this.indent.list : this.indent.map;
    const usualDepth = isItem ? "- ".length : underKey;
    const depth = isAlike ? child.column - old.column : usualDepth;
    const lines = this.collection(children, value, path, column + depth);
    const head = isAlike ? old.head.replace(/^\s*:/, "").trimEnd() : remark;
    if (!isItem || head !== "") return [opening + head, ...lines];
    // An item's first entry shares the line of its dash.
    const first = lines.findIndex((line) => !/^\s*(#|$)/.test(line));
    return lines.map((line, i) => (i === first ? opening + line.slice(opening.length) : line));
  }

  private movedTo(path: Path): Entry | undefined {
    const source = sourceOf(path, this.edit);
    // A value that is wrapped in place leaves its comments with the wrapper.
    if (startsWith(path, source)) return undefined;
    let found: Entry | undefined;
    for (const key of source) {
      found = (found?.children ?? this.roots).findLast((entry) => entry.key === key);
      if (found === undefined) break;
    }
    return found;
  }

  private placeAll(entry: Entry): void {
    this.placed.add(entry);
    for (const child of entry.children) this.placeAll(child);
  }

  private ownComments({ children, head, start, end }: Entry): string[] {
    return commentsIn(children.length > 0 ? head : this.edit.text.slice(start, end));
  }

  private commentsLeftBy(entry: Entry | undefined): string[] {
    if (entry === undefined || this.placed.has(entry)) return [];
    const below = entry.children.flatMap((child) => this.commentsLeftBy(child));
    return [...commentsIn(entry.lead.join("\n")), ...this.ownComments(entry), ...below];
  }
}

/** How far the document indents a map, or a list, under a key. */
function indentOf(entries: Entry[], keyType: "string" | "number"): number | undefined {
  for (const { key, column, children } of entries) {
    const [first] = children;
    const found =
      first && typeof key === "string" && typeof first.key === keyType
        ? first.column - column
        : indentOf(children, keyType);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Text of several lines becomes a literal block, where one can hold it exactly. */
function scalarLines(value: Json, old: ParsedNode | null | undefined, column: number): string[] {
  const isLiteral = typeof value === "string" && /^\S.*\n/.test(value) && !/\s\n$|[ ]$|[^\P{Cc}\n]/u.test(value);
  if (!isLiteral) return [scalarText(value, old)];
  const lines = value.replace(/\n$/, "").split("\n");
  return [value.endsWith("\n") ? "|" : "|-", ...lines.map((line) => shift(line, column))];
}

function pad(columns: number): string {
  return " ".repeat(columns);
}

function shift(line: string, by: number): string {
  if (line === "") return line;
  return by >= 0 ? pad(by) + line : line.slice(Math.min(-by, line.search(/[^ ]|$/)));
}
