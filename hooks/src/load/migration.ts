import leven from "leven";
import { compileExpression } from "../migration/expression.js";
import { equal, isObject, own, quote, type Json } from "../model/json.js";
import { actionOf, type LoadedMigration, type MigrationStep } from "../model/migration.js";
import { EACH, parsePattern, valueAt, type Path, type Pattern } from "../model/path.js";
import { RESOURCE_FIELDS } from "../schema/walk.js";
import type { Manifest } from "./manifest.js";
import { validateMigration } from "./migration-validators.js";
import { schemaFault } from "./schema-fault.js";

const METADATA_KEY = /^(?!crdlift\.dev\/)([a-z\d][-a-z\d.]{0,252}\/)?[A-Za-z\d]([-\w.]{0,61}[A-Za-z\d])?$/;

/** Only what is plainly of another kind is skipped, so that a typing error can't switch a migration off. */
export function looksLikeMigration(value: Json): boolean {
  if (!isObject(value) || typeof value.kind !== "string") return !isObject(value) || !("resources" in value);
  const isOfGroup = typeof value.apiVersion === "string" && value.apiVersion.startsWith("crdlift.dev/");
  const isMisspelt = leven(value.kind.toLowerCase(), "migration", { maxDistance: 3 }) < 3;
  return isOfGroup || isMisspelt || valueAt(value, ["spec", "crd"]) !== undefined;
}

export function toMigration(manifest: Manifest): LoadedMigration {
  const value: unknown = manifest.value;
  if (!isObject(manifest.value)) throw manifest.fault([], "is not a Migration");
  if (!validateMigration(value)) throw schemaFault(manifest, validateMigration.errors);
  const { crd, steps = [], renamedFrom } = value.spec;
  steps.forEach((step, i) => checkStep(manifest, step, ["spec", "steps", i]));
  const stepLocations = steps.map((_, i) => manifest.locate(["spec", "steps", i]));
  return { name: value.metadata.name, crd, steps, renamedFrom, location: manifest.locate([]), stepLocations };
}

function checkStep(manifest: Manifest, step: MigrationStep, at: Path): void {
  checkExpression(manifest, step.when, [...at, "when"]);
  const [kind, body] = actionOf(step);
  const [path, from, to] = ["path", "from", "to"].map((key) =>
    typeof body[key] === "string" ? checkPath(manifest, body[key], [...at, kind, key]) : undefined,
  );
  if (kind === "default" && body.value === null) throw manifest.fault([...at, kind, "value"], "is empty");
  if (kind === "map") checkRepeatable(manifest, body.values as Record<string, Json>, [...at, kind, "values"]);
  for (const key of kind === "default" ? [] : ["value", "back"])
    checkExpression(manifest, body[key] as string | undefined, [...at, kind, key]);
  if (path || !from || !to) return;
  if (body.back !== undefined && body.value === undefined)
    throw manifest.fault([...at, kind, "back"], "needs a value to undo");
  if (equal(from, to) && body.value === undefined)
    throw manifest.fault([...at, kind], "has the same path at both ends");
  const wildcards = (pattern: Pattern): number => pattern.filter((segment) => segment === EACH).length;
  if (wildcards(from) !== wildcards(to))
    throw manifest.fault([...at, kind], "must have the same number of [*] at both ends");
}

function checkExpression(manifest: Manifest, text: string | undefined, at: Path): void {
  if (text === undefined) return;
  const { error, type } = compileExpression(text);
  const hint = error?.startsWith("Unknown variable")
    ? `. There are self, parent and object; a string needs 'quotes'`
    : "";
  if (error) throw manifest.fault(at, `${quote(text)} is not valid CEL: ${error}${hint}`);
  if (at.at(-1) === "when" && type !== "bool" && type !== "dyn") {
    throw manifest.fault(at, `${quote(text)} is of type ${type}, not a boolean`);
  }
}

function checkPath(manifest: Manifest, text: string, at: Path): Pattern {
  let pattern: Pattern;
  try {
    pattern = parsePattern(text);
  } catch (error) {
    const { message } = error as SyntaxError;
    throw manifest.fault(at, `${quote(text)} is not a path like spec.rules[*].host: ${message}`);
  }
  const [top, map, key, ...rest] = pattern;
  if (top === "metadata" && (map === "labels" || map === "annotations")) {
    if (typeof key === "string" && rest.length === 0 && METADATA_KEY.test(key)) return pattern;
    throw manifest.fault(
      at,
      `${quote(text)} must name one key that is not crdlift's, as metadata.${map}["a.b/c"] does`,
    );
  }
  if (RESOURCE_FIELDS.some((field) => field === top)) {
    throw manifest.fault(
      at,
      `${quote(text)}: a migration can't touch apiVersion, kind or metadata, except a label or an annotation`,
    );
  }
  return pattern;
}

/** A migration runs again at every upgrade, so `a: b` beside `b: c` would turn `a` into `c` the second time. */
function checkRepeatable(manifest: Manifest, values: Record<string, Json>, at: Path): void {
  for (const [key, value] of Object.entries(values)) {
    const again = typeof value === "object" ? undefined : own(values, String(value));
    if (again !== undefined && !equal(again, value)) {
      throw manifest.fault([...at, key], `becomes ${quote(value)}, which a second run would turn into ${quote(again)}`);
    }
  }
}
