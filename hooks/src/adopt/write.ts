import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { unreadable } from "../load/files.js";
import { InputError } from "../model/input-error.js";

/** Lists what the last run wrote, so that the next removes that and nothing of the user's: migrations, values, .git. */
const WRITTEN = ".crdlift-adopted";

export function checkDestination(source: string, out: string): void {
  const [from, to] = [realPath(source) + sep, realPath(out) + sep];
  if (from.startsWith(to) || to.startsWith(from)) {
    throw new InputError("--out can't be the chart's own folder, lie inside it or hold it", { file: out });
  }
  try {
    if (!existsSync(out) || existsSync(join(out, WRITTEN)) || readdirSync(out).every((name) => name === ".git")) return;
  } catch (error) {
    throw unreadable(error, out);
  }
  throw new InputError("is not empty, and was not written by `crdlift adopt`", { file: out });
}

export function writeChart(files: ReadonlyMap<string, Buffer>, out: string): void {
  const list = join(out, WRITTEN);
  const paths = [...files.keys()].filter((path) => path !== WRITTEN).sort();
  try {
    mkdirSync(out, { recursive: true });
    const earlier = existsSync(list) ? readFileSync(list, "utf8").split(/\r?\n/).filter(Boolean) : [];
    // Both lists first, so that a run that is cut off leaves no file unaccounted for.
    writeFileSync(list, [...earlier, ...paths, ""].join("\n"));
    for (const path of earlier) remove(out, path);
    for (const path of paths) {
      const file = within(out, path);
      mkdirSync(dirname(file), { recursive: true });
      rmSync(file, { force: true });
      writeFileSync(file, files.get(path) ?? "");
    }
    writeFileSync(list, [...paths, ""].join("\n"));
  } catch (error) {
    throw unreadable(error, (error as NodeJS.ErrnoException).path ?? out);
  }
}

/** With the folders that it leaves empty: Helm takes an empty one under charts/ for a broken subchart. */
function remove(out: string, path: string): void {
  rmSync(within(out, path), { force: true });
  for (let folder = dirname(path); folder !== "." && folder !== dirname(folder); folder = dirname(folder)) {
    if (!existsSync(join(out, folder)) || readdirSync(join(out, folder)).length > 0) return;
    rmdirSync(join(out, folder));
  }
}

function within(out: string, path: string): string {
  const file = join(out, path);
  if ((realPath(dirname(file)) + sep).startsWith(realPath(out) + sep) && !/(?:^|\/)\.git(?:\/|$)/i.test(path))
    return file;
  throw new InputError(`${JSON.stringify(path)} leads out of the chart`, { file: out });
}

/** Of as much of the path as exists. */
function realPath(path: string): string {
  const full = resolve(path);
  return existsSync(full) ? realpathSync(full) : join(realPath(dirname(full)), basename(full));
}
