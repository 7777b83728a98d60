import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isMap, isSeq, parseDocument } from "yaml";
import { draftsOf, filesOf, freePath, type Draft, type Log } from "../helm/draft.js";
import { readChart, type Chart } from "../load/chart.js";
import { parseSettings } from "../load/manifest.js";
import { decode } from "../load/text.js";
import { InputError } from "../model/input-error.js";
import { isObject, stringifyJson, type Json } from "../model/json.js";
import { valueAt } from "../model/path.js";

export const HOOKS_TEMPLATE = '{{ include "crdlift.hooks" . }}\n';
const SCHEMA = "values.schema.json";

/** The library chart that came with this program. */
export async function readLibrary(): Promise<Chart> {
  for (let folder = import.meta.dirname; folder !== dirname(folder); folder = dirname(folder)) {
    const path = join(folder, "hooks/chart");
    if (existsSync(join(path, "files/crdlift.js.br"))) return readChart(path);
  }
  throw new InputError("the library chart is not beside this program; in a checkout, run `npm ci`");
}

/** The library's files, by their paths in a chart that depends on it. */
export async function vendored(library: Chart): Promise<Map<string, Buffer>> {
  return filesOf(await draftsOf(library, `charts/${library.name}/`));
}

/** Makes the top chart depend on the library, and include its hooks. */
export async function addLibrary(top: Draft, library: Chart, log: Log): Promise<void> {
  for (const [path, bytes] of await vendored(library)) top.files.set(path, bytes);
  editDependencies(top, { name: library.name, version: library.version });
  const template = freePath(top, "templates/crdlift.yaml");
  top.files.set(template, Buffer.from(HOOKS_TEMPLATE));
  log.steps.push({ action: "vendor", description: `add the library chart ${library.version}, and ${template}` });

  const bytes = top.files.get(SCHEMA);
  if (!bytes) return;
  const schema = parseSettings(bytes, `${top.chart.origin}/${SCHEMA}`).value;
  allowKey(schema, schema, library.name, new Set());
  top.files.set(SCHEMA, Buffer.from(`${stringifyJson(schema, 2)}\n`));
  log.steps.push({ action: "edit", description: `let ${SCHEMA} accept the key ${library.name}` });
}

/** With a repository left, `helm dependency update` would fetch the unadopted subchart again. */
export function editDependencies({ chart, files }: Draft, added?: { name: string; version: string }): void {
  const file = files.has("requirements.yaml") ? "requirements.yaml" : "Chart.yaml";
  if (chart.dependencies.length === 0 && !added) return;
  const document = parseDocument(decode(files.get(file) ?? Buffer.alloc(0), file), {
    schema: "failsafe",
    uniqueKeys: false,
  });
  const listed = document.get("dependencies");
  const dependencies = isSeq(listed) ? listed : document.createNode([]);
  for (const dependency of dependencies.items) if (isMap(dependency)) dependency.delete("repository");
  if (added) dependencies.items.push(document.createNode(added));
  document.set("dependencies", dependencies);
  files.set(file, Buffer.from(document.toString({ lineWidth: 0 })));
  // A lock that no longer matches would fail `helm dependency build`.
  for (const lock of ["Chart.lock", "requirements.lock"]) files.delete(lock);
}

/** In every part of the schema that judges the top level. The library's own schema checks what is under the key. */
function allowKey(node: Json | undefined, root: Json, key: string, seen: Set<Json>): void {
  if (!isObject(node) || seen.has(node)) return;
  seen.add(node);
  if ((node.properties ?? node.additionalProperties ?? node.unevaluatedProperties) !== undefined) {
    node.properties = { ...(isObject(node.properties) ? node.properties : {}), [key]: { type: "object" } };
  }
  const pointer = typeof node.$ref === "string" && node.$ref.startsWith("#/") ? node.$ref.split("/").slice(1) : [];
  const target = valueAt(
    root,
    pointer.map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~")),
  );
  const branches = [node.allOf, node.anyOf, node.oneOf, node.then, node.else].flat();
  for (const branch of [target, ...branches]) allowKey(branch, root, key, seen);
}
