import { randomUUID } from "node:crypto";
import { load, YAMLException } from "js-yaml";
import type { InputError } from "../model/input-error.js";
import { childrenIn, clone, isObject, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { Path } from "../model/path.js";
import { LIMITS, mebibytes } from "./limits.js";
import { KUBECTL_SCHEMA, MERGE_TAG } from "./scalar.js";
import { lineAt, type SourceDocument } from "./text.js";
import { fault, syntaxFault, TEMPLATE, tooDeep } from "./yaml-faults.js";

/** Any YAML document, read as kubectl reads it. Of two equal keys, the last wins. */
export function parseYaml(source: SourceDocument): Json {
  return new Reader(source, false).read()?.value ?? null;
}

/** Finds the line of a path, or of as much of it as exists. */
export function lineFinder(source: SourceDocument): (path: Path) => number {
  const reader = new Reader(source, true);
  const root = reader.read();
  return (path) => {
    let node = root;
    let offset = 0;
    for (const segment of path) {
      const children = node?.children ?? [];
      const isList = Array.isArray(node?.value);
      const found = isList ? Number(segment) : children.findLastIndex(({ isKey, value }) => isKey && value === segment);
      offset = children[found]?.start ?? offset;
      node = found < 0 ? undefined : children[isList ? found : found + 1];
    }
    return source.line + lineAt(reader.source.text, offset) - 1;
  };
}

interface Node {
  start: number;
  value: Json;
  children?: Node[];
  /** A colon follows it. */
  isKey: boolean;
  isMerge: boolean;
}

/** What js-yaml shows a listener. */
interface ParserState {
  position: number;
  kind: string | null;
  tag: string | null;
  anchor: string | null;
  result: Json;
}

const COLON = /\s*:/y;
/** After an empty item, js-yaml takes the next dash for the same list's, however far left it is. So the item gets a filler. */
const EMPTY_ITEM = /^[ -]*-(?=(?: +#.*| *)\n(?: *(?:#.*)?\n)*( *)-)/gm;
const FILLER = ` empty-${randomUUID()}`;

/** Listens to js-yaml, to stop at a limit before the memory is spent, and to correct it where kubectl reads otherwise. */
class Reader {
  private readonly open: Node[] = [];
  private readonly anchored = new Set<Json>();
  private root?: Node;
  private tokens = 0;
  private aliasedBytes = 0;

  private hasFiller = false;
  readonly source: SourceDocument;

  constructor(
    source: SourceDocument,
    private readonly keepsTree: boolean,
  ) {
    const text = source.text.replace(EMPTY_ITEM, (dashes, next: string) => {
      if (next.length >= dashes.length - 1) return dashes;
      this.hasFiller = true;
      return dashes + FILLER;
    });
    this.source = { ...source, text };
  }

  /** js-yaml 5 would refuse a quoted text that continues at its key's indentation, which Helm and kubectl read. */
  read(): Node | undefined {
    const listener = (event: string, state: unknown): void =>
      event === "open" ? this.enter(state as ParserState) : this.leave(state as ParserState);
    const options = { schema: KUBECTL_SCHEMA, json: true, listener, maxDepth: Infinity, maxTotalMergeKeys: -1 };
    try {
      load(this.source.text, options);
    } catch (error) {
      throw error instanceof YAMLException ? syntaxFault(this.source, error) : error;
    }
    return this.root;
  }

  private enter({ position }: ParserState): void {
    if (this.open.length > LIMITS.depth) throw tooDeep(this.source, position);
    if ((this.tokens += 4) > LIMITS.tokens)
      throw fault(
        this.source,
        position,
        `one document has more than ${LIMITS.tokens} YAML tokens; split it, or use JSON`,
      );
    this.open.push({ start: position, value: null, children: undefined, isKey: false, isMerge: false });
  }

  private leave(state: ParserState): void {
    const node = this.open.pop() as Node;
    const { kind, result } = state;
    const first = node.children?.[0];
    // js-yaml tries a value as a map's first key, and keeps it if no colon follows.
    const wasTried = first !== undefined && Object.is(first.value, result) && !first.isKey;
    if (wasTried) node.children = first.children;
    else if (kind === "mapping") this.mendMap(result as JsonObject, node.children ?? []);
    else if (kind === null && result !== null) state.result = this.expandAlias(result, node);
    else if (typeof result === "number" && !Number.isFinite(result))
      throw fault(this.source, node.start, "JSON has no infinity and no NaN; quote it");
    if (this.hasFiller && typeof result === "string")
      state.result = result === FILLER.trim() ? null : result.replaceAll(FILLER, "");
    if (state.anchor !== null) this.anchored.add(result);
    COLON.lastIndex = state.position;
    node.isKey = COLON.test(this.source.text);
    node.isMerge = state.tag === MERGE_TAG;
    node.value = state.result;
    if (!this.keepsTree) for (const child of node.children ?? []) child.children = undefined;
    const parent = this.open.at(-1);
    if (parent === undefined) this.root = node;
    // At the end of a block map, js-yaml looks for one more key and may find nothing.
    else if (node.isKey || state.position > node.start || parent.children?.at(-1)?.isKey)
      (parent.children ??= []).push(node);
  }

  /** js-yaml turns any key into text. And in kubectl a merge overrides the keys above it, where js-yaml lets them win. */
  private mendMap(map: JsonObject, children: Node[]): void {
    let hasMerged = false;
    for (let i = 0; i < children.length; i++) {
      const key = children[i] as Node;
      const value = (key.isKey ? children[++i]?.value : null) ?? null;
      if (typeof key.value === "object") throw this.badKey(key);
      hasMerged ||= key.isMerge;
      if (!hasMerged) continue;
      const sources = key.isMerge ? [value].flat().toReversed() : [{ [String(key.value)]: value }];
      if (!sources.every(isObject))
        throw fault(this.source, key.start, "a merge key (<<) needs a map or a list of maps");
      for (const [name, member] of sources.flatMap(childrenIn)) setOwn(map, String(name), member);
    }
  }

  private badKey({ start, value }: Node): InputError {
    if (this.source.text.startsWith("{{", start - 1) || this.source.text.startsWith("{{", start))
      return fault(this.source, start, TEMPLATE);
    return fault(this.source, start, value === null ? "a key is empty or null; quote it" : "a key is a list or a map");
  }

  /** Each use is a copy of its own, so that a later change to one leaves the others alone. */
  private expandAlias(target: Json, { start }: Node): Json {
    if (typeof target === "object" && !this.anchored.has(target))
      throw fault(this.source, start, "an alias is inside its own anchor");
    const charge = (value: Json | undefined, depth: number): void => {
      if (depth > LIMITS.depth) throw tooDeep(this.source, start);
      this.aliasedBytes += 16 + (typeof value === "string" ? value.length : 0);
      if (this.aliasedBytes > LIMITS.aliasedBytes)
        throw fault(this.source, start, `its aliases expand to more than ${mebibytes(LIMITS.aliasedBytes)}`);
      const members = isObject(value) ? Object.entries(value).flat() : Array.isArray(value) ? value : [];
      for (const member of members) charge(member, depth + 1);
    };
    charge(target, this.open.length);
    return clone(target);
  }
}
