import { put } from "../migration/edit.js";
import { parseJsonStream } from "../load/json-stream.js";
import { splitDocuments, type SourceDocument } from "../load/text.js";
import { parseYaml } from "../load/yaml.js";
import type { Finding } from "../model/finding.js";
import { formatLocation } from "../model/input-error.js";
import { clone, equal, isObject, type Json } from "../model/json.js";
import type { Path } from "../model/path.js";
import type { Edit } from "./edit.js";
import { embeddedIn } from "./embedded.js";
import { textAt } from "./kustomize/selector.js";
import type { Converter, Extent } from "./object.js";
import { rewrite } from "./rewrite.js";

export interface Edited {
  body: Json;
  moves: Edit["moves"];
}

export interface ConvertedFile {
  /** Absent for a template, and for a file with an error. */
  content?: { text: string; bytes(): Buffer };
  objects: number;
  findings: Finding[];
}

export interface ConvertedText {
  text: string;
  /** How many objects have changed. */
  objects: number;
  findings: Finding[];
}

/** Converts each document of a file. All text between and around the changed values stays. */
export function convertText(original: string, file: string, converter: Converter, as: Extent = "whole"): ConvertedText {
  const findings: Finding[] = [];
  let objects = 0;
  const { text, unwritten } = editDocuments(original, file, (value, source) => {
    const converted = convertDocument(source, value, converter, as);
    objects += converted.objects;
    findings.push(...converted.findings);
    return converted;
  });
  const message = "uses YAML that can't be edited in place, such as an explicit or anchored key";
  const remedy = "Write it in plain block or flow style, and run this again.";
  for (const source of unwritten)
    findings.push({ code: "file-not-converted", severity: "error", object: formatLocation(source), message, remedy });
  return { text, objects, findings };
}

/** Gives documents new values. `unwritten` are those whose text can't take theirs. */
export function editDocuments(
  original: string,
  file: string,
  edit: (value: Json, source: SourceDocument, index: number) => Edited | undefined,
): { text: string; unwritten: SourceDocument[] } {
  const unwritten: SourceDocument[] = [];
  let [text, copied, line, lineStart] = ["", 0, 1, 0];
  for (const [index, { source, value }] of documentsIn(original, file).entries()) {
    for (; line < source.line; line++) lineStart = original.indexOf("\n", lineStart) + 1;
    const start = original.indexOf(source.text, Math.max(copied, lineStart));
    const { body = value, moves = [] } = edit(value, source, index) ?? {};
    const written = equal(body, value) ? source.text : rewrite(source, value, body, moves);
    if (written === undefined) unwritten.push(source);
    text += original.slice(copied, start) + (written ?? source.text);
    copied = start + source.text.length;
  }
  return { text: text + original.slice(copied), unwritten };
}

export function documentsIn(text: string, file: string): { source: SourceDocument; value: Json }[] {
  return splitDocuments(text, file).flatMap(
    (source) =>
      (/^\s*[{[]/.test(source.text) ? parseJsonStream(source) : undefined) ?? [{ source, value: parseYaml(source) }],
  );
}

function convertDocument(
  source: SourceDocument,
  before: Json,
  converter: Converter,
  as: Extent,
): Edited & Omit<ConvertedText, "text"> {
  const draft = { root: clone(before) };
  const moves: Edit["moves"] = [];
  const findings: Finding[] = [];
  let objects = 0;
  for (const { path, value, isTypedByList, isList } of objectsIn(before, [])) {
    if (isList) {
      const type = converter.retyped(value);
      if (type === undefined || equal(type, value)) continue;
      put(draft, ["root", ...path, "apiVersion"], type.apiVersion);
      put(draft, ["root", ...path, "kind"], `${type.kind}List`);
      objects ||= 1;
      continue;
    }
    const converted = converter.convert(value, as);
    const object = `${formatLocation(source)} (${textAt(value, "kind") || "no kind"} ${textAt(value, "metadata", "name") || "with no name"})`;
    const found =
      converted?.findings ?? embeddedIn(value, converter, (text) => documentsIn(text, "").map((one) => one.value));
    findings.push(...found.map((finding) => ({ ...finding, object })));
    if (converted === undefined || equal(converted.after, value)) continue;
    const { after } = converted;
    objects++;
    moves.push(...converted.moves.map(({ from, to }) => ({ from: [...path, ...from], to: [...path, ...to] })));
    put(draft, ["root", ...path], clone(isTypedByList ? { ...after, apiVersion: undefined, kind: undefined } : after));
  }
  return { body: draft.root, moves, objects, findings };
}

/** A value itself, or the items of a List and then their type. The API server's own lists leave that out of their items. */
function objectsIn(value: Json, path: Path): { path: Path; value: Json; isTypedByList?: boolean; isList?: boolean }[] {
  if (Array.isArray(value)) return value.flatMap((item, i) => objectsIn(item, [...path, i]));
  const { apiVersion, kind, items } = isObject(value) ? value : {};
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [{ path, value }];
  const type = { apiVersion, kind: kind.slice(0, -"List".length) };
  const listed = items.flatMap((item, i) => {
    const at = [...path, "items", i];
    if (!isObject(item) || item.kind !== undefined) return objectsIn(item, at);
    return [{ path: at, value: { ...item, ...type }, isTypedByList: true }];
  });
  return [...listed, { path, value: type, isList: true }];
}
