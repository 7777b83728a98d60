import { pathsRead } from "../../authoring/steps.js";
import { InputError } from "../../model/input-error.js";
import { childrenIn, equal, isObject, type Json, type JsonObject } from "../../model/json.js";
import { overlaps, valueAt, type Pattern } from "../../model/path.js";
import type { Converter } from "../object.js";
import { documentsIn } from "../text.js";
import { describe, type Build } from "./build.js";
import { listAt } from "./patches.js";
import { selectsType, textAt, typeOf } from "./selector.js";
import { located, type Workspace } from "./workspace.js";

/** Kustomize's own transformers that do no more than their `fieldSpecs` say. */
const PLAIN_TRANSFORMER = /^(Label|Annotations|Prefix|Suffix|PrefixSuffix|Namespace|ReplicaCount|ImageTag)Transformer$/;

/** The parts of a kustomization, other than patches, that name types and fields. crdlift rewrites none of them. */
export interface References {
  /** Why converting the build's objects would change what one of them does. */
  doubts: string[];
  /** The files that they are written in, which are no manifests. */
  files: string[];
  /** Whether they may fill in fields. */
  writesFields: boolean;
}

export function referencesOf(build: Build, workspace: Workspace, converter: Converter): References {
  const objects = build.resources.filter(({ isOurs }) => isOurs).map(({ object }) => object);
  const found: References = { doubts: [], files: [], writesFields: false };
  for (const { file, config } of build.configs) {
    const opened = (item: Json): Json[] => {
      const text = typeof item === "string" ? item : textAt(item, "path");
      const path = text === "" ? undefined : located(text, file);
      if (path) found.files.push(path);
      try {
        return text === "" ? [item] : documentsIn(path ? workspace.text(path) : text, text).map(({ value }) => value);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return [text];
      }
    };
    for (const field of ["replacements", "vars", "configurations", "labels", "transformers"]) {
      for (const part of listAt(config, field).flatMap((item) => (field === "labels" ? [item] : opened(item)))) {
        found.writesFields ||= field === "replacements" || field === "transformers";
        const isPlain = field !== "transformers" || PLAIN_TRANSFORMER.test(textAt(part, "kind"));
        if (typeof part === "string" || !isPlain) {
          const paths = [textAt(part, "path"), ...listAt(part, "paths").map((path) => textAt(path))];
          found.files.push(...paths.flatMap((path) => (path && located(path, file)) || []));
          if (objects.length > 0)
            found.doubts.push(`crdlift can't tell what its ${field} do (${textAt(part, "kind") || textAt(part)})`);
        } else found.doubts.push(...brokenIn(part, objects, converter).map((what) => `its ${field} name ${what}`));
      }
    }
    const changesImages = (object: JsonObject): boolean =>
      !equal(imagesIn(object), imagesIn(converter.convert(object, "part")?.after));
    const moved = listAt(config, "images").length > 0 ? objects.find(changesImages) : undefined;
    if (moved) found.doubts.push(`its images would apply to other containers of ${describe(moved)}`);
    if (valueAt(config, ["openapi"]) && objects.length > 0)
      found.doubts.push("its openapi schema changes how patches are merged");
  }
  return found;
}

/** Replacements, vars and field specs each pair a selector with paths, in three spellings. */
function brokenIn(part: Json | undefined, objects: JsonObject[], converter: Converter): string[] {
  const below = childrenIn(part).flatMap(([key, child]) =>
    key === "pairs" || key === "metadata" ? [] : brokenIn(child, objects, converter),
  );
  if (!isObject(part)) return below;
  const dotted = [
    part.fieldPath,
    ...listAt(part, "fieldPaths"),
    ...["fieldPath", "fieldpath"].map((key) => valueAt(part, ["fieldref", key])),
  ];
  const paths = [
    ...dotted.flatMap((path) =>
      typeof path === "string" ? [{ path, keys: path.match(/\[[^\]]*\]|[^.[]+/g) ?? [] }] : [],
    ),
    ...(typeof part.path === "string" ? [{ path: part.path, keys: part.path.split(/(?<!\\)\//) }] : []),
  ];
  const given = part.select ?? part.objref ?? part;
  const selector = valueAt(given, ["apiVersion"]) ? { ...typeOf(given) } : given;
  // A selector with no path still names a type: a replacement's source, or what a target rejects.
  if (paths.length === 0 && !part.kind && !part.version && !part.group) return below;
  for (const object of objects.filter((one) => selectsType(selector, typeOf(one)))) {
    if (!selectsType(selector, typeOf(converter.retyped(object))))
      return [`${describe(object)} by its old apiVersion or kind`];
    const changed = converter.stepsFor(object).flatMap((step) => {
      if (step.kind === "refuse" || step.kind === "default") return [];
      return [step.path, ...pathsRead(step)].map(fieldsOf);
    });
    const broken = paths.find(({ keys }) => changed.some((path) => overlaps(path, fieldsIn(keys))));
    if (broken) return [`${broken.path}, which a step changes in ${describe(object)}`];
  }
  return below;
}

function fieldsOf(path: Pattern): Pattern {
  return path.filter((key) => typeof key === "string");
}

/** Without the parts that pick a list's items. */
function fieldsIn(keys: string[]): Pattern {
  return keys
    .filter((key) => !/^(\[?(\d+|\*)\]?|\[.*=.*\])$/.test(key))
    .map((key) => key.replace(/^\[|\[?\]$|\\/g, ""));
}

/** Kustomize sets the image of anything in a list of containers, in any kind. */
function imagesIn(value: Json | undefined): string[] {
  return childrenIn(value)
    .flatMap(([key, child]) => {
      const isContainers = (key === "containers" || key === "initContainers") && Array.isArray(child);
      return isContainers ? child.map((container) => textAt(container, "image")) : imagesIn(child);
    })
    .sort();
}
