/** Users' text on one line, with nothing that a terminal would act on. */
export function plain(text: string): string {
  return text
    .replace(/\s*\n\s*/g, " ")
    .replace(
      /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

/** For text of our own that has line breaks, such as a list of commands. */
export function plainLines(text: string): string[] {
  return text.split("\n").map(plain);
}
