import { statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { askHelm, Exit } from "../helm/programs.js";
import { writeFiles } from "../helm/render.js";
import { readBytes } from "../load/files.js";
import { overlay } from "../load/subcharts.js";
import { isObject, parseJson, type JsonObject } from "../model/json.js";
import { isOn, only, written, type Flag, type HelmArguments } from "./arguments.js";
import type { Target } from "./target.js";

const VALUE_FLAGS = ["--values", "--set", "--set-string", "--set-json", "--set-file", "--set-literal"];

/** Helm reads the values twice, so standard input and pipes are saved to files first. */
export async function withSavedValues(given: HelmArguments, scratch: string): Promise<HelmArguments> {
  let count = 0;
  const save = async (path: string): Promise<string> => {
    if (path !== "-" && !/^\/(?:dev|proc)\//.test(path) && !isPipe(path)) return path;
    const copy = join(scratch, `values-${count++}`);
    await writeFile(copy, await readBytes(path === "/dev/stdin" ? "-" : path), { mode: 0o600 });
    return copy;
  };
  const flags: Flag[] = [];
  for (const flag of given.flags) {
    const entries: string[] = [];
    for (const entry of ["--values", "--set-file"].includes(flag.name) ? (flag.value?.split(",") ?? []) : []) {
      const key = flag.name === "--set-file" ? entry.slice(0, entry.indexOf("=") + 1) : "";
      entries.push(key + (await save(entry.slice(key.length))));
    }
    flags.push(entries.length > 0 ? { ...flag, value: entries.join(",") } : flag);
  }
  return { ...given, flags };
}

function isPipe(path: string): boolean {
  try {
    return statSync(path).isFIFO();
  } catch {
    return false;
  }
}

/** What the release has now, as far as Helm would reuse it. Undefined if there is no such release. */
export async function storedValues({ release, flags }: HelmArguments, target: Target): Promise<JsonObject | undefined> {
  const all = isOn(flags, "--reuse-values") ? ["--all"] : [];
  try {
    return asObject(await askHelm(["get", "values", release, "--output=json", ...all, ...target.helmFlags]));
  } catch (error) {
    if (error instanceof Exit && error.stderr.includes("release: not found")) return undefined;
    throw error;
  }
}

/** The values that Helm will lay over the chart's, which decide the subcharts that are on. */
export async function effectiveValues(
  flags: readonly Flag[],
  stored: JsonObject,
  scratch: string,
): Promise<JsonObject> {
  const given = await givenValues(only(flags, VALUE_FLAGS), scratch);
  if (isOn(flags, "--reset-values")) return given;
  // With no value given at all, Helm reuses the last ones unasked.
  const reuses =
    isOn(flags, "--reuse-values") || isOn(flags, "--reset-then-reuse-values") || Object.keys(given).length === 0;
  return reuses ? overlay(stored, given) : given;
}

/** Helm merges them itself, for a chart that only prints them. */
async function givenValues(flags: Flag[], scratch: string): Promise<JsonObject> {
  if (flags.length === 0) return {};
  const chart = join(scratch, "echo");
  await writeFiles(chart, [
    ["Chart.yaml", "apiVersion: v2\nname: echo\nversion: 1.0.0\n"],
    ["templates/values.yaml", "values: {{ toJson .Values | b64enc }}\n"],
  ]);
  const [, encoded = ""] = /^values: (\S+)/m.exec(await askHelm(["template", chart, ...written(flags)])) ?? [];
  return asObject(Buffer.from(encoded, "base64").toString("utf8"));
}

function asObject(json: string): JsonObject {
  const value = parseJson(json.trim() || "null");
  return isObject(value) ? value : {};
}
