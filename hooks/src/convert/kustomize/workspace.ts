import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { unreadable } from "../../load/files.js";
import { LIMITS, mebibytes } from "../../load/limits.js";
import { SavedText } from "../saved-text.js";

/** The files of a repository by their real paths, as they are or with some rewritten. */
export class Workspace {
  constructor(private readonly edited: ReadonlyMap<string, string> = new Map()) {}

  saved(file: string): SavedText {
    try {
      if (statSync(file).size > LIMITS.fileBytes) throw new Error(`is larger than ${mebibytes(LIMITS.fileBytes)}`);
      return new SavedText(readFileSync(file), nameOf(file));
    } catch (error) {
      throw unreadable(error, nameOf(file));
    }
  }

  text(file: string): string {
    return this.edited.get(file) ?? this.saved(file).text;
  }
}

/** What a kustomization means by a path. Undefined for a URL, and for a file that is not there. */
export function located(path: string, kustomization: string): string | undefined {
  try {
    return realpathSync(resolve(dirname(kustomization), path));
  } catch {
    return undefined;
  }
}

export function nameOf(file: string): string {
  const name = relative(".", file);
  return name.startsWith("../../") ? file : name;
}
