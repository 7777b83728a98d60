import { statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { draftsOf, filesOf } from "../helm/draft.js";
import { askHelm } from "../helm/programs.js";
import { writeFiles } from "../helm/render.js";
import type { Chart } from "../load/chart.js";
import { readBytes } from "../load/files.js";
import type { Enabled } from "../load/subcharts.js";
import { parseJson, stringifyJson, type Json, type JsonObject } from "../model/json.js";
import { only, written, type Flag, type HelmArguments } from "./arguments.js";
import type { Session } from "./session.js";

export const VALUE_FLAGS = ["--values", "--set", "--set-string", "--set-json", "--set-file", "--set-literal"];
export const REUSE_FLAGS = ["--reuse-values", "--reset-values", "--reset-then-reuse-values"];

export interface HelmValues {
  enabled: Enabled;
  /** A file of what the user has set, now or in the revision that Helm reuses. */
  file: string;
}

/** Helm's `--output json`, which may follow a warning. */
export interface HelmAnswer {
  config?: JsonObject | null;
  info?: { notes?: string };
  hooks?: { manifest: string; path: string }[] | null;
}

export const parseAnswer = (text: string): HelmAnswer => parseJson(text.slice(text.search(/^\{/m))) as HelmAnswer;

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

/**
 * Which subcharts are on, and with what values. Only Helm knows what it reuses, so it is asked: by a dry run of a chart
 * that has these charts' values and dependencies, and in place of their templates a note that prints the values.
 */
export async function helmValues(session: Session, flags: readonly Flag[], chart: Chart): Promise<HelmValues> {
  const { release, scratch, target } = session;
  const drafts = await draftsOf(chart);
  const outlines = drafts.map((draft, i) => {
    const files = new Map([...draft.files].filter(([path]) => /^(?:Chart|requirements|values)\.yaml$/.test(path)));
    return { ...draft, files: files.set("templates/NOTES.txt", Buffer.from(`${i} {{ toJson .Values | b64enc }}`)) };
  });
  const [outline, file] = [join(scratch, "outline"), join(scratch, "user-values.json")];
  await writeFiles(outline, filesOf(outlines));
  const theirs = written(only(flags, [...VALUE_FLAGS, ...REUSE_FLAGS, "--install"]));
  const dryRun = ["--dry-run=server", "--render-subchart-notes", "--output=json", ...target.helmFlags];
  const { config, info } = parseAnswer(await askHelm(["upgrade", ...theirs, ...dryRun, "--", release, outline]));
  const valuesOf = new Map<Chart, Json>();
  for (const [i, draft] of drafts.entries()) {
    const encoded = new RegExp(`^${i} (\\S+)`, "m").exec(info?.notes ?? "")?.[1];
    if (encoded) valuesOf.set(draft.chart, parseJson(Buffer.from(encoded, "base64").toString("utf8")));
  }
  await writeFile(file, stringifyJson(config ?? {}), { mode: 0o600 });
  return { enabled: { charts: [...valuesOf.keys()], valuesOf, missing: [] }, file };
}
