/** As much of Go's template syntax as it takes to tell a template's documents apart, without any values. */

/** `control` prints nothing itself: a condition, a loop, an assignment or a comment. */
export interface Token {
  role: "text" | "output" | "control" | "define";
  text: string;
}

export interface ObjectType {
  /** Undefined where a template works it out. */
  group?: string;
  kind?: string;
  isHook: boolean;
}

/** The bodies of a chart's named templates. */
export type Definitions = ReadonlyMap<string, string>;

const ACTION = /\{\{(?:-?\s*\/\*[^]*?\*\/\s*-?\}\}|(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`])*?\}\})/y;
const OPENS = ["if", "range", "with", "define", "block"];
const SEPARATOR = /(?<=^|\n)(?=---(?:\s|$))/;

/** A whole `define` is one token. */
export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  const action = new RegExp(ACTION);
  let definition: { start: number; depth: number } | undefined;
  let done = 0;
  for (let start = source.indexOf("{{"); start >= 0; start = source.indexOf("{{", done)) {
    action.lastIndex = start;
    const [text] = action.exec(source) ?? [];
    if (text === undefined) break;
    const word = /^\{\{-?\s*(\w+|\/\*|\$\w*\s*:?=)/.exec(text)?.[1] ?? "";
    if (!definition && start > done) tokens.push({ role: "text", text: source.slice(done, start) });
    done = start + text.length;
    if (word === "define") definition ??= { start, depth: 0 };
    if (definition) {
      definition.depth += Number(OPENS.includes(word)) - Number(word === "end");
      if (definition.depth > 0) continue;
      tokens.push({ role: "define", text: source.slice(definition.start, done) });
      definition = undefined;
    } else {
      const isSilent = [...OPENS, "else", "end", "break", "continue", "/*"].includes(word) || word.startsWith("$");
      tokens.push({ role: isSilent ? "control" : "output", text });
    }
  }
  return [...tokens, { role: "text", text: source.slice(definition?.start ?? done) }];
}

export function definitionsIn(source: string): [name: string, body: string][] {
  return tokenize(source).flatMap(({ role, text }): [string, string][] => {
    const [head, name] = (role === "define" && /^\{\{-?\s*define\s+["`]([^"`]*)["`]\s*-?\}\}/.exec(text)) || [];
    return head && name ? [[name, text.slice(head.length, text.lastIndexOf("{{"))]] : [];
  });
}

/** Cut before each `---` line. Joined again, they are the source. */
export function documentsIn(source: string): Token[][] {
  const documents: Token[][] = [[]];
  for (const token of tokenize(source)) {
    const pieces = token.role === "text" ? token.text.split(SEPARATOR) : [token.text];
    for (const [i, text] of pieces.entries()) {
      if (i > 0) documents.push([]);
      documents.at(-1)?.push({ role: token.role, text });
    }
  }
  return documents;
}

export function sourceOf(tokens: readonly Token[]): string {
  return tokens.map(({ text }) => text).join("");
}

/** What a document may render, by the keys at its left margin, and by the named templates included there. */
export function typesOf(document: readonly Token[], definitions: Definitions, seen = new Set<string>()): ObjectType[] {
  const printed = document
    .filter(({ role }) => role === "text" || role === "output")
    .map(({ role, text }) => (role === "text" ? text : text.replace(/\s+/g, " ")));
  const text = withoutList(printed.join(""));
  const values = (key: string): string[] =>
    [...text.matchAll(new RegExp(`^["']?${key}["']?:[ \\t]*["']?([^\\s"'#]*)`, "gm"))].map(([, value = ""]) => value);
  const groups = new Set(
    values("apiVersion")
      .map((value) => /^([\w.-]+)\/|^v\d\w*$/.exec(value))
      .map((found) => found && (found[1] ?? "")),
  );
  const group = groups.size === 1 ? ([...groups][0] ?? undefined) : undefined;
  const isHook = /^\s*["']?(?:helm\.sh|argocd\.argoproj\.io)\/hook["']?:/m.test(text);
  const written = values("kind").map((kind) => ({ group, kind: /^\w+$/.test(kind) ? kind : undefined, isHook }));
  const included = [...text.matchAll(/^[ \t]*\{\{-? ?(?:include|template) "([^"]+)"(?![^}]*indent)/gm)].flatMap(
    ([, name = ""]) => {
      if (seen.has(name)) return [];
      return documentsIn(definitions.get(name) ?? "").flatMap((inner) => typesOf(inner, definitions, seen.add(name)));
    },
  );
  return [...written, ...included];
}

/** The keys of a List's items, brought to the left margin. */
function withoutList(text: string): string {
  const [head, indent] = (/^kind: *List\s*$/m.test(text) && /^items:\s*\n( *)(?=- )/m.exec(text)) || [];
  if (head === undefined) return text;
  return text.slice(text.indexOf(head) + "items:".length).replace(new RegExp(`^${indent}[- ] `, "gm"), "");
}

/** Whether it can print anything but blank lines, comments and its `---`. */
export function prints(document: readonly Token[]): boolean {
  return document.some(
    ({ role, text }) => role === "output" || (role === "text" && /^[ \t]*(?!---)[^\s#]/m.test(text)),
  );
}

/** The document with nothing left that prints. Its loops, conditions and variables may reach into other documents. */
export function silenced(document: readonly Token[], roles: readonly Token["role"][]): string {
  const actions = document.filter(({ role, text }) => roles.includes(role) && !/^\{\{-?\s*\/\*/.test(text));
  // A trim marker would now eat the line break next to a `---`.
  const untrimmed = actions.map(({ text }) => text.replace(/^\{\{-(?=\s)/, "{{").replace(/(?<=\s)-\}\}$/, "}}"));
  return untrimmed.map((text) => `${text}\n`).join("");
}
