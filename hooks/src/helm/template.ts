/** As much of Go's template syntax as it takes to find a template's definitions and conditions. */

/** `control` prints nothing itself: a condition, a loop, an assignment or a comment. */
export interface Token {
  role: "text" | "output" | "control" | "define";
  text: string;
}

/** The bodies of a chart's named templates. */
export type Definitions = ReadonlyMap<string, string>;

const ACTION = /\{\{(?:-?\s*\/\*[^]*?\*\/\s*-?\}\}|(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`])*?\}\})/y;
const OPENS = ["if", "range", "with", "define", "block"];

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

/** The `if`, `else`, `range` and `with` actions around the first token that is wanted, outermost first. */
export function conditionsAround(source: string, isWanted: (token: Token) => boolean): string[] {
  const open: string[] = [];
  for (const token of tokenize(source)) {
    if (isWanted(token)) return open;
    const word = token.role === "control" ? /^\{\{-?\s*(\w*)/.exec(token.text)?.[1] : undefined;
    if (word === "end") open.pop();
    else if (word === "else") open.push(`{{ else }}${open.pop()}${token.text}`);
    else if (OPENS.includes(word ?? "")) open.push(token.text);
  }
  return [];
}
