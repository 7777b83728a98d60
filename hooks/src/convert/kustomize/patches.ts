import { InputError } from "../../model/input-error.js";
import { isObject, type Json, type JsonObject } from "../../model/json.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import { documentsIn } from "../text.js";
import { textAt } from "./selector.js";
import { located, nameOf, type Workspace } from "./workspace.js";

/** One document of a patch: a list of JSON operations, or an object to merge. */
export interface Patch {
  body: Json[] | JsonObject;
  /** Where its text is: a file of its own, or a string in the kustomization. */
  file: string;
  inline?: Path;
  document: number;
  /** The entry of the kustomization that applies it. */
  kustomization: string;
  entry: Path;
  target?: JsonObject;
  renames: boolean;
}

export function listAt(value: Json | undefined, field: string): Json[] {
  const list = valueAt(value, [field]);
  return Array.isArray(list) ? list : [];
}

/** The patches under one field of a kustomization. */
export function patchesIn(config: Json, field: string, kustomization: string, workspace: Workspace): Patch[] {
  return listAt(config, field).flatMap((item, i) => {
    const entry = [field, i];
    const path = typeof item === "string" ? item : textAt(item, "path");
    const file = path === "" ? undefined : located(path, kustomization);
    const text = typeof item === "string" && /[\n{]/.test(item) ? item : textAt(item, "patch");
    if (file === undefined && text === "")
      throw new InputError(`${formatPath(entry)} names a patch that is not there: ${path}`, {
        file: nameOf(kustomization),
      });
    const inline = file ? undefined : [...entry, ...(typeof item === "string" ? [] : ["patch"])];
    const [target, options] = [valueAt(item, ["target"]), valueAt(item, ["options"])];
    const common = {
      file: file ?? kustomization,
      inline,
      kustomization,
      entry,
      target: isObject(target) ? target : undefined,
    };
    const renames = textAt(options, "allowNameChange") === "true";
    const name = file ? nameOf(file) : `${nameOf(kustomization)}, ${formatPath(entry)}`;
    return documentsIn(file ? workspace.text(file) : text, name).flatMap(({ value: body }, document) =>
      typeof body === "object" && body !== null ? [{ ...common, body, document, renames }] : [],
    );
  });
}

/** The same for each entry that applies one text. */
export function textKey({ file, inline = [] }: Patch): string {
  return `${file} ${formatPath(inline)}`;
}

export function describePatch({ file, inline, kustomization }: Patch): string {
  return `the patch ${inline ? `at ${formatPath(inline)} of ${nameOf(kustomization)}` : nameOf(file)}`;
}
