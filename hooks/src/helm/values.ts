import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readBytes, STDIN } from "../load/files.js";
import { parseSettings } from "../load/manifest.js";
import { overlay } from "../load/subcharts.js";
import { InputError } from "../model/input-error.js";
import { isObject, quote, stringifyJson, type Json, type JsonObject } from "../model/json.js";

/** Helm's `--values` and `--set`. */
export interface ValueOptions {
  values?: string[];
  set?: string[];
  /** Below both of those. */
  baseValues?: JsonObject;
}

/** A pipe can be read only once, and `diff` renders two charts. */
const valueFiles = new Map<string, Promise<Buffer>>();

export function readValueFile(path: string): Promise<Buffer> {
  const bytes = valueFiles.get(path) ?? readBytes(path);
  valueFiles.set(path, bytes);
  return bytes;
}

export const valuePaths = (values: string[] = []): string[] => values.flatMap((list) => list.split(","));

export async function valueFlags({ values, set = [], baseValues }: ValueOptions, scratch: string): Promise<string[]> {
  const contents = [
    ...(baseValues ? [stringifyJson(baseValues)] : []),
    ...(await Promise.all(valuePaths(values).map(readValueFile))),
  ];
  const flags: string[] = [];
  for (const [i, content] of contents.entries()) {
    await writeFile(join(scratch, `values-${i}.yaml`), content, { mode: 0o600 });
    flags.push(`--values=${join(scratch, `values-${i}.yaml`)}`);
  }
  return [...flags, ...set.map((setting) => `--set=${setting}`)];
}

/** Without Helm, to tell which subcharts are on. A list index stays part of its key, since no condition has one. */
export async function readValues({ values, set = [] }: ValueOptions): Promise<JsonObject> {
  let merged: JsonObject = {};
  for (const path of valuePaths(values)) {
    const { value } = parseSettings(await readValueFile(path), path === "-" ? STDIN : path);
    if (isObject(value)) merged = overlay(merged, value);
  }
  for (const setting of set.flatMap((list) => list.match(/(?:\\.|=\{[^}]*\}|[^,])+/gs) ?? [])) {
    const [, key, text] = /^((?:\\.|[^=])+)=(.*)$/s.exec(setting) ?? [];
    if (key === undefined || text === undefined) throw new InputError(`--set ${quote(setting)} is not KEY=VALUE`);
    const value = /^\{.*\}$/s.test(text) ? text.slice(1, -1).split(",").map(scalarOf) : scalarOf(text);
    const keys = (key.match(/(?:\\.|[^.])+/gs) ?? []).map(unescaped);
    merged = overlay(merged, keys.reduceRight<Json>((inner, name) => ({ [name]: inner }), value) as JsonObject);
  }
  return merged;
}

function scalarOf(text: string): Json {
  return /^(?:true|false|null|0|-?[1-9]\d{0,14})$/i.test(text)
    ? (JSON.parse(text.toLowerCase()) as Json)
    : unescaped(text);
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, "$1");
}
