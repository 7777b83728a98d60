import { RE2JS } from "re2js";

/** A rule that this program can't evaluate. Its object is reported as unchecked, never as valid. */
export class Unsupported extends Error {}

const CACHED = 2000;
/** Instructions times characters. RE2 is linear in each, and this much takes a few seconds at worst. */
const MAX_WORK = 200_000_000;
const MAX_PATTERN_LENGTH = 20_000;

const compiled = new Map<string, RE2JS | Error>();

/** Go's regular expressions, which never backtrack. Throws a SyntaxError on a pattern that Go refuses too. */
export function regexFor(pattern: string, text: string): RE2JS {
  if (pattern.length > MAX_PATTERN_LENGTH) throw new Unsupported("the pattern is too long");
  let regex = compiled.get(pattern);
  if (regex === undefined) {
    // A CEL rule may take its patterns from objects.
    if (compiled.size >= CACHED) compiled.clear();
    compiled.set(pattern, (regex = compile(pattern)));
  }
  if (regex instanceof Error) throw regex;
  if (regex.programSize() * text.length > MAX_WORK) throw new Unsupported("the value is too long for this pattern");
  return regex;
}

function compile(pattern: string): RE2JS | Error {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    return new SyntaxError((error as Error).message.slice(0, 200));
  }
}
