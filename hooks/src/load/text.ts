import { isUtf8 } from "node:buffer";
import { InputError } from "../model/input-error.js";
import { LIMITS } from "./limits.js";

/** One YAML document, or a run of JSON values, not yet parsed. */
export interface SourceDocument {
  file: string;
  /** Of the first line of `text`. */
  line: number;
  text: string;
}

/** UTF-8 or UTF-16, with or without a byte order mark, as text whose lines end in LF. */
export function decode(bytes: Buffer, file: string): string {
  const text = decodeUtf16(bytes, file) ?? decodeUtf8(bytes, file);
  const nul = text.indexOf("\0");
  if (nul >= 0) throw new InputError("holds a NUL byte, so it is not YAML or JSON", { file, line: lineAt(text, nul) });
  // Files joined with `cat` keep their marks, each at the start of a line.
  return text.replace(/\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

function decodeUtf16(bytes: Buffer, file: string): string | undefined {
  const [first, second] = bytes;
  const littleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const bigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  if (!littleEndian && !bigEndian) return undefined;
  if (bytes.length % 2 !== 0) throw new InputError("starts as UTF-16 but is not; save it as UTF-8", { file });
  return (bigEndian ? Buffer.from(bytes).swap16() : bytes).toString("utf16le");
}

function decodeUtf8(bytes: Buffer, file: string): string {
  const text = bytes.toString("utf8");
  if (isUtf8(bytes)) return text;
  throw new InputError("is not UTF-8 or UTF-16; save it as UTF-8", {
    file,
    line: lineAt(text, text.indexOf("\uFFFD")),
  });
}

/** The line, from 1, that holds this offset. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

/** The look behind comes second, so that the search can skip ahead. */
const MARKER = /(?:---|\.\.\.)(?<=(?:^|\n)...)(?=[ \t\r\n]|$)[ \t]*/g;

/** Cuts at `---` lines without parsing, as kubectl does, and leaves out documents that hold nothing. */
export function splitDocuments(text: string, file: string, comments: "drop" | "keep" = "drop"): SourceDocument[] {
  const documents: SourceDocument[] = [];
  let start = 0;
  let line = 1;
  const take = (end: number): void => {
    const piece = text.slice(start, end);
    const content = startOfContent(piece);
    const from = comments === "keep" ? 0 : content;
    if (content >= 0) documents.push({ file, line: line + lineAt(piece, from) - 1, text: piece.slice(from) });
    if (documents.length > LIMITS.documents) {
      throw new InputError(`holds more than ${LIMITS.documents} documents`, { file, line });
    }
    line += lineAt(piece, piece.length) - 1;
  };
  for (const marker of text.matchAll(MARKER)) {
    take(marker.index);
    start = marker.index + marker[0].length;
  }
  take(text.length);
  return documents;
}

/** The start of the first line that is not blank, a comment or a directive. */
function startOfContent(text: string): number {
  const visible = /[^ \t\r\n]/g;
  for (let match = visible.exec(text); match; match = visible.exec(text)) {
    const isDirective = text.startsWith("%YAML", match.index) || text.startsWith("%TAG", match.index);
    if (match[0] !== "#" && !isDirective) return text.lastIndexOf("\n", match.index) + 1;
    visible.lastIndex = text.indexOf("\n", match.index);
    if (visible.lastIndex < 0) break;
  }
  return -1;
}
