import type { YAMLException } from "js-yaml";
import { InputError } from "../model/input-error.js";
import { LIMITS } from "./limits.js";
import { lineAt, type SourceDocument } from "./text.js";

export const TEMPLATE = "holds an unrendered {{ }} template; render it first, with `helm template` for example";

/** What comes along from a web page or an editor. The parser's own message for these names something else. */
const PASTED: [RegExp, string][] = [
  [/^```/m, "it holds a Markdown code fence"],
  [/^ *(?:[\w-]+:|-)?\u00a0/m, "it has a no-break space where a space belongs"],
  [/^\/[/*]/m, "a comment starts with #, and JSON has none"],
];

export function syntaxFault(source: SourceDocument, { reason, mark }: YAMLException): InputError {
  const offset = (mark as YAMLException["mark"] | undefined)?.position ?? 0;
  const template = templateNear(source.text, offset);
  if (template !== undefined) return fault(source, template, TEMPLATE);
  for (const [sign, cause] of PASTED) {
    const found = sign.exec(source.text);
    if (found) return fault(source, found.index, `is not valid YAML: ${cause}`);
  }
  return fault(source, offset, `is not valid YAML: ${reason.slice(0, 200)}`);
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

export function fault(source: SourceDocument, offset: number, reason: string): InputError {
  return new InputError(reason, { file: source.file, line: source.line + lineAt(source.text, offset) - 1 });
}

export function tooDeep(source: SourceDocument, offset: number): InputError {
  return fault(source, offset, `is nested more than ${LIMITS.depth} levels deep`);
}
