import { decode } from "../load/text.js";

/** A file's text with LF line ends, and the way back to its encoding, byte order mark and line ends. */
export class SavedText {
  readonly text: string;

  constructor(
    private readonly bytes: Buffer,
    file: string,
  ) {
    this.text = decode(bytes, file);
  }

  /** A line that stays keeps its own ending. A new one gets the first line's. */
  encode(text: string): Buffer {
    const [first, second] = this.bytes;
    const isBigEndian = first === 0xfe || first === 0;
    const encoding = isBigEndian || first === 0xff || second === 0 ? "utf16le" : "utf8";
    const raw = (isBigEndian ? Buffer.from(this.bytes).swap16() : this.bytes).toString(encoding);
    const mark = /^\uFEFF*/.exec(raw)?.[0] ?? "";
    const saved = new Map<string, string[]>();
    for (const line of linesOf(raw.slice(mark.length)).reverse()) {
      const plain = line.replace(/\r\n?/, "\n").replace(/^\uFEFF+/, "");
      if (!saved.has(plain)) saved.set(plain, []);
      saved.get(plain)?.push(line);
    }
    const ending = /\r\n?|\n/.exec(raw)?.[0] ?? "\n";
    const lines = linesOf(text).map((line) => saved.get(line)?.pop() ?? line.replace("\n", ending));
    const bytes = Buffer.from(mark + lines.join(""), encoding);
    return isBigEndian ? bytes.swap16() : bytes;
  }
}

function linesOf(text: string): string[] {
  return text.split(/(?<=\n|\r(?!\n))/);
}
