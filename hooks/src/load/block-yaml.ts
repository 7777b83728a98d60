import { setOwn, type Json, type JsonObject } from "../model/json.js";
import { LIMITS } from "./limits.js";
import { resolvePlain } from "./scalar.js";

// Generators write CRDs in a small part of YAML, megabytes of it, which the general parser reads some eight times slower.

/** A key that needs no second look, up to its colon and the blanks after it. */
const KEY = /([\w$][\w$./-]{0,500}):(?: +|$)/y;
const PLAIN_START = /^(?:[^- ?:,[\]{}#&*!|>'"%@`]|-[^ ])/;
/** A blank of another kind, or a control character. */
const ODD_CHARACTER = /[^\t\n\S ]|[^\t\n -~\u00a1-\ufefe]/;

class Unusual extends Error {}

/** A document of block maps, block lists and scalars. Undefined if it holds anything else, or is not valid. */
export function parseBlockYaml(text: string): Json | undefined {
  if (ODD_CHARACTER.test(text)) return undefined;
  try {
    return new BlockReader(text.split("\n")).document();
  } catch (error) {
    if (error instanceof Unusual || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

class BlockReader {
  private at = 0;
  private readonly indents: number[];

  constructor(private readonly lines: string[]) {
    this.indents = lines.map((line) => line.search(/[^ ]|$/));
  }

  document(): Json {
    if (this.nextIndent() === 0 && this.line === "---") this.at++;
    if (this.nextIndent() !== 0) throw new Unusual();
    const value = this.map(0, 0);
    if (this.nextIndent() >= 0) throw new Unusual();
    return value;
  }

  private get line(): string {
    return this.lines[this.at] ?? "";
  }

  private get indent(): number {
    return this.indents[this.at] ?? 0;
  }

  /** Goes to the next line with content, and gives its indentation; -1 at the end. */
  private nextIndent(): number {
    for (; this.at < this.lines.length; this.at++) {
      const { line, indent } = this;
      if (indent < line.length && line[indent] !== "#") return indent;
    }
    return -1;
  }

  /** Its first key is at this column of the current line, which may begin with a dash. */
  private map(column: number, depth: number): JsonObject {
    if (depth > LIMITS.depth / 2) throw new Unusual();
    const object: JsonObject = {};
    do {
      KEY.lastIndex = column;
      const key = KEY.exec(this.line)?.[1];
      if (key === undefined || resolvePlain(key) !== key) throw new Unusual();
      setOwn(
        object,
        key,
        KEY.lastIndex < this.line.length ? this.scalar(KEY.lastIndex, column) : this.below(column, depth),
      );
    } while (this.nextIndent() === column && this.line[column] !== "-");
    if (this.nextIndent() > column) throw new Unusual();
    return object;
  }

  /** The value of a key that has nothing after it. A list may stand at its key's own column. */
  private below(column: number, depth: number): Json {
    this.at++;
    const indent = this.nextIndent();
    if (indent >= column && this.line.startsWith("- ", indent)) return this.list(indent, depth + 1);
    return indent > column ? this.map(indent, depth + 1) : null;
  }

  private list(column: number, depth: number): Json[] {
    const items: Json[] = [];
    do {
      KEY.lastIndex = column + 2;
      items.push(KEY.test(this.line) ? this.map(column + 2, depth + 1) : this.scalar(column + 2, column));
    } while (this.nextIndent() === column && this.line.startsWith("- ", column));
    return items;
  }

  /** It starts at `start` in the current line, and goes on in those indented beyond its parent's column. */
  private scalar(start: number, parent: number): Json {
    const first = trimmed(this.line.slice(start));
    if (this.line[start] === " ") throw new Unusual();
    this.at++;
    if (first === "{}" || first === "[]") return first === "{}" ? {} : [];
    if (first === "|" || first === "|-") return this.literal(parent) + (first === "|" ? "\n" : "");
    if (first === "" || first === "-") throw new Unusual();
    const text = this.folded(first, parent);
    if (/^'(?:[^']|'')*'$/.test(text)) return text.slice(1, -1).replaceAll("''", "'");
    // JSON has YAML's usual escapes, but for the one that keeps a space.
    if (text.startsWith('"'))
      return JSON.parse(text.replace(/\\(.)/g, (escape, next) => (next === " " ? " " : escape))) as string;
    if (!PLAIN_START.test(text) || /:(?:[ \n]|$)|[ \n]#/.test(text)) throw new Unusual();
    const value = resolvePlain(text);
    if (typeof value === "number" && !Number.isFinite(value)) throw new Unusual();
    return value;
  }

  private folded(first: string, parent: number): string {
    let text = first;
    for (let next = this.at; next < this.lines.length; next++) {
      const line = this.lines[next] ?? "";
      const indent = this.indents[next] ?? 0;
      if (indent === line.length) continue;
      if (indent <= parent) break;
      if (text.endsWith("\\")) throw new Unusual();
      text += ("\n".repeat(next - this.at) || " ") + trimmed(line);
      this.at = next + 1;
    }
    return text;
  }

  private literal(parent: number): string {
    const { indent } = this;
    if (indent <= parent || this.line.trim() === "") throw new Unusual();
    const kept: string[] = [];
    for (; this.at < this.lines.length; this.at++) {
      const { line, indent: own } = this;
      if (own < indent && own < line.length) break;
      if (own > indent && own === line.length) throw new Unusual();
      kept.push(line.slice(indent));
    }
    // What a text's last line break means depends on whether the file has it.
    if (this.at === this.lines.length && this.lines.at(-1) !== "") throw new Unusual();
    while (kept.at(-1) === "") kept.pop();
    return kept.join("\n");
  }
}

function trimmed(line: string): string {
  if (line.includes("\t")) throw new Unusual();
  return line.trim();
}
