import { InputError, type Location } from "../model/input-error.js";
import { isObject, type Json } from "../model/json.js";
import { formatPath, type Path } from "../model/path.js";
import { parseJsonStream } from "./json-stream.js";
import { decode, splitDocuments, type SourceDocument } from "./text.js";
import { lineFinder, parseYaml } from "./yaml.js";

/** One object of the input: a document, or an item of a List. */
export class Manifest {
  constructor(
    readonly value: Json,
    private readonly lines: Lines,
    private readonly within: Path = [],
  ) {}

  /** Where its document starts. Unlike `locate`, this costs nothing. */
  get location(): Location {
    return { file: this.lines.source.file, line: this.lines.source.line };
  }

  get isWholeDocument(): boolean {
    return this.within.length === 0;
  }

  locate(path: Path): Location {
    return { file: this.lines.source.file, line: this.lines.of([...this.within, ...path]) };
  }

  fault(path: Path, reason: string): InputError {
    return new InputError(path.length === 0 ? reason : `${formatPath(path)} ${reason}`, this.locate(path));
  }

  /** Itself, or the items of a List. */
  flatten(): Manifest[] {
    const { value, lines, within } = this;
    if (Array.isArray(value)) return value.flatMap((item, i) => new Manifest(item, lines, [...within, i]).flatten());
    if (!isObject(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return [this];
    if (value.kind === "List" && (value.items ?? null) === null) return [];
    if (!Array.isArray(value.items)) return [this];
    // The API server's own lists leave the type out of their items.
    const type = value.kind === "List" ? {} : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4) };
    return value.items.flatMap((item, i) =>
      new Manifest(isObject(item) ? { ...type, ...item } : item, lines, [...within, "items", i]).flatten(),
    );
  }
}

/** Lines are found by parsing again, so that no syntax tree is kept for the input that has no fault. */
class Lines {
  private find?: (path: Path) => number;

  constructor(readonly source: SourceDocument) {}

  of(path: Path): number {
    try {
      this.find ??= lineFinder(this.source);
    } catch (error) {
      // JSON may be larger than the YAML parser takes.
      if (!(error instanceof InputError)) throw error;
      this.find = () => this.source.line;
    }
    return this.find(path);
  }
}

function parseDocument(source: SourceDocument): Manifest[] {
  const json = /^\s*[{[]/.test(source.text) ? parseJsonStream(source) : undefined;
  const values = json ?? [{ source, value: parseYaml(source) }];
  return values.map((parsed) => new Manifest(parsed.value, new Lines(parsed.source)));
}

export function parseManifests(source: SourceDocument): Manifest[] {
  return parseDocument(source)
    .flatMap((manifest) => manifest.flatten())
    .filter(({ value }) => value !== null);
}

/** A file of settings, such as Chart.yaml: its first document. */
export function parseSettings(bytes: Buffer, file: string): Manifest {
  const [first = { file, line: 1, text: "{}" }] = splitDocuments(decode(bytes, file), file);
  const [manifest] = parseDocument(first);
  if (manifest === undefined || (manifest.value !== null && !isObject(manifest.value))) {
    throw new InputError("must hold a map", { file, line: first.line });
  }
  return manifest;
}
