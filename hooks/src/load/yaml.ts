import { Composer, isAlias, isMap, isScalar, isSeq, Lexer, Parser } from "yaml";
import type { Alias, CST, Document, ParsedNode, Scalar as ScalarNode, YAMLMap } from "yaml";
import { InputError } from "../model/input-error.js";
import { isObject, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { Path } from "../model/path.js";
import { LIMITS, mebibytes } from "./limits.js";
import { resolvePlain } from "./scalar.js";
import { lineAt, type SourceDocument } from "./text.js";

const TAG = "tag:yaml.org,2002:";
const TEMPLATE = "holds an unrendered {{ }} template; render it first, with `helm template` for example";

/** What comes along from a web page or an editor. The parser's own message for these names something else. */
const PASTED: [RegExp, string][] = [
  [/^```/m, "it holds a Markdown code fence"],
  [/^ *(?:[\w-]+:|-)?\u00a0/m, "it has a no-break space where a space belongs"],
  [/^\/[/*]/m, "a comment starts with #, and JSON has none"],
];

/** Any YAML document, read as kubectl reads it. Of two equal keys, the last wins. */
export function parseYaml(source: SourceDocument): Json {
  return new Reader(source).value(compose(source).contents, 0);
}

/** Finds the line of a path, or of as much of it as exists. */
export function lineFinder(source: SourceDocument): (path: Path) => number {
  const root = compose(source).contents;
  return (path) => {
    let node: unknown = root;
    let offset = 0;
    for (const segment of path) {
      const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.value === segment) : undefined;
      node = isSeq(node) ? node.items[Number(segment)] : pair?.value;
      offset = ((pair?.key ?? node) as ParsedNode | undefined)?.range[0] ?? offset;
    }
    return source.line + lineAt(source.text, offset) - 1;
  };
}

function compose(source: SourceDocument): Document.Parsed {
  // The failsafe schema leaves every scalar a string, for `resolvePlain`.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
  const [document] = composer.compose(tokens(source), true, source.text.length);
  if (document === undefined) throw fault(source, 0, "is not valid YAML");
  const [error] = document.errors;
  if (error === undefined) return document;
  const template = templateNear(source.text, error.pos[0]);
  if (template !== undefined) throw fault(source, template, TEMPLATE);
  for (const [sign, cause] of PASTED) {
    const found = sign.exec(source.text);
    if (found) throw fault(source, found.index, `is not valid YAML: ${cause}`);
  }
  throw fault(source, error.pos[0], `is not valid YAML: ${error.message.slice(0, 200)}`);
}

/** Feeds the parser by hand, to stop at a limit before the memory is spent. */
function* tokens(source: SourceDocument): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(source.text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > LIMITS.depth + 2) throw tooDeep(source, parser.offset);
    if (++count > LIMITS.tokens) {
      throw fault(
        source,
        parser.offset,
        `one document has more than ${LIMITS.tokens} YAML tokens; split it, or use JSON`,
      );
    }
  }
  yield* parser.end();
}

/** A template action on the line of a syntax error, or one that starts a line or a value. */
function templateNear(text: string, offset: number): number | undefined {
  const start = text.lastIndexOf("\n", offset - 1) + 1;
  const end = text.indexOf("\n", offset);
  const action = /(?:^|: |- ) *\{\{-? *[.$a-z/]|^\{\{/m;
  if (text.slice(start, end < 0 ? undefined : end).includes("{{")) return start;
  const found = text.slice(0, offset).split("\n", LIMITS.tokens).slice(-3).join("\n");
  return action.test(found) ? offset - found.length + found.indexOf("{{") : undefined;
}

function fault(source: SourceDocument, offset: number, reason: string): InputError {
  return new InputError(reason, { file: source.file, line: source.line + lineAt(source.text, offset) - 1 });
}

export function tooDeep(source: SourceDocument, offset: number): InputError {
  return fault(source, offset, `is nested more than ${LIMITS.depth} levels deep`);
}

class Reader {
  private readonly anchors = new Map<string, ParsedNode>();
  private readonly targets = new Map<Alias, ParsedNode>();
  private aliasDepth = 0;
  private aliasedBytes = 0;

  constructor(private readonly source: SourceDocument) {}

  value(node: ParsedNode | null, depth: number): Json {
    if (node === null) return null;
    if (depth > LIMITS.depth) throw tooDeep(this.source, node.range[0]);
    if (this.aliasDepth > 0) this.chargeAlias(node);
    if (isAlias(node)) return this.alias(node, depth);
    if (node.anchor !== undefined && this.aliasDepth === 0) this.anchors.set(node.anchor, node);
    if (isMap(node)) return this.map(node, depth);
    return isSeq(node) ? node.items.map((item) => this.value(item, depth + 1)) : this.scalar(node);
  }

  private chargeAlias(node: ParsedNode): void {
    this.aliasedBytes += 16 + (isScalar(node) ? node.range[1] - node.range[0] : 0);
    if (this.aliasedBytes > LIMITS.aliasedBytes) {
      throw this.fault(node, `its aliases expand to more than ${mebibytes(LIMITS.aliasedBytes)}`);
    }
  }

  /** Each use is a copy of its own, so that a later change to one leaves the others alone. */
  private alias(node: Alias.Parsed, depth: number): Json {
    const target = this.targets.get(node) ?? this.anchors.get(node.source);
    if (target === undefined) throw this.fault(node, `the alias *${node.source} has no anchor before it`);
    if (node.range[0] < target.range[1]) throw this.fault(node, `the alias *${node.source} is inside its own anchor`);
    this.targets.set(node, target);
    this.aliasDepth++;
    const value = this.value(target, depth);
    this.aliasDepth--;
    return value;
  }

  private map(node: YAMLMap.Parsed, depth: number): JsonObject {
    const object: JsonObject = {};
    for (const { key, value } of node.items) {
      if (isScalar(key) && key.type === "PLAIN" && key.value === "<<") {
        this.merge(object, this.value(value, depth + 1), key);
      } else setOwn(object, this.key(key, depth), this.value(value, depth + 1));
    }
    return object;
  }

  /** In kubectl a merge overrides the keys above it, and the first of several merged maps wins. */
  private merge(object: JsonObject, merged: Json, at: ParsedNode): void {
    for (const map of Array.isArray(merged) ? merged.toReversed() : [merged]) {
      if (!isObject(map)) throw this.fault(at, "a merge key (<<) needs a map or a list of maps");
      for (const [key, value] of Object.entries(map)) setOwn(object, key, value);
    }
  }

  private key(node: ParsedNode, depth: number): string {
    const key = this.value(node, depth + 1);
    if (typeof key !== "object") return String(key);
    if (this.source.text.startsWith("{{", node.range[0] - 1)) throw this.fault(node, TEMPLATE);
    throw this.fault(node, key === null ? "a key is empty or null; quote it" : "a key is a list or a map");
  }

  private scalar(node: ScalarNode.Parsed): Json {
    const text = node.source;
    if (node.tag === `${TAG}binary`) return Buffer.from(text, "base64").toString("utf8");
    const isTyped = ["int", "float", "bool", "null"].some((name) => node.tag === TAG + name);
    if (!isTyped && (node.tag !== undefined || node.type !== "PLAIN")) return text;
    const value = resolvePlain(text);
    if (typeof value === "number" && !Number.isFinite(value)) throw this.fault(node, `JSON has no ${text}; quote it`);
    return value;
  }

  private fault(node: ParsedNode, reason: string): InputError {
    return fault(this.source, node.range[0], reason);
  }
}
