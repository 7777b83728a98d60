import { InputError } from "../model/input-error.js";
import { parseJson, type Json } from "../model/json.js";
import { LIMITS } from "./limits.js";
import { lineAt, type SourceDocument } from "./text.js";
import { tooDeep } from "./yaml-faults.js";

/** One or more JSON values in a row, as `jq` prints them. Undefined if the text is anything else. */
export function parseJsonStream(source: SourceDocument): { source: SourceDocument; value: Json }[] | undefined {
  const { text, file } = source;
  const values: { source: SourceDocument; value: Json }[] = [];
  let line = source.line;
  const budget = { left: LIMITS.jsonValues };
  for (let start = 0; start < text.length;) {
    const end = endOfValue(source, start, budget);
    const piece = text.slice(start, end);
    if (piece.trim() === "") break;
    if (!/^\s*[{[]/.test(piece)) return undefined;
    try {
      values.push({ source: { file, line, text: piece }, value: parseJson(piece) });
    } catch {
      return undefined;
    }
    line += lineAt(piece, piece.length) - 1;
    start = end;
  }
  return values;
}

function endOfValue(source: SourceDocument, start: number, budget: { left: number }): number {
  const { text } = source;
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (inString && character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if ((character === "," || character === "{" || character === "[") && --budget.left < 0) throw tooMany(source);
    else if ((character === "{" || character === "[") && ++depth > LIMITS.depth) throw tooDeep(source, at);
    else if ((character === "}" || character === "]") && --depth <= 0) return at + 1;
  }
  return text.length;
}

function tooMany({ file, line }: SourceDocument): InputError {
  return new InputError(`holds more than ${LIMITS.jsonValues} JSON values; split it into several files`, {
    file,
    line,
  });
}
