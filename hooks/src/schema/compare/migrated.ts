import type { Schema } from "../../model/crd.js";
import { clone, equal, own, quote, setOwn, type Json } from "../../model/json.js";
import type { Migration, MigrationStep } from "../../model/migration.js";
import { anyIndex, formatPath, parsePattern, startsWith, type Pattern } from "../../model/path.js";
import { compileChecker } from "../validate/checker.js";
import { hasPlace, nodeAt } from "../walk.js";
import type { Change, Pair } from "./change.js";
import { keepsType } from "./rules/type.js";
import { compareSchemas } from "./schemas.js";

/**
 * Compares the new schema with the old one as the migrations leave it. So a moved field is judged at its new place,
 * where it may still break: by another type, a tighter bound, or a field inside it that has nowhere to go.
 */
export function compareAfterMigrations(schemas: Pair<Schema>, migrations: readonly Migration[]): Change[] {
  if (migrations.length === 0) return compareSchemas(schemas);
  const migrated = clone(schemas.before);
  const covered = migrations.flatMap(({ name, steps }) =>
    steps.flatMap((step) => applyStep(step, migrated, schemas.after).map((change) => byMigration(change, name))),
  );
  const remaining = compareSchemas({ before: migrated, after: schemas.after });
  // A value that a step put where the new schema has no place is reported there, as removed.
  return [...covered, ...remaining];
}

type Covered = Pick<Change, "code" | "message" | "path">;

function byMigration(change: Covered, name: string): Change {
  return { ...change, impact: "migrated", message: `${change.message}, by the migration ${name}` };
}

function applyStep(step: MigrationStep, schema: Schema, target: Schema): Covered[] {
  if ("move" in step) return move(schema, target, parsePattern(step.move.from), parsePattern(step.move.to));
  if ("map" in step) return map(schema, target, parsePattern(step.map.path), step.map.values);
  if ("default" in step) return setDefault(schema, target, parsePattern(step.default.path), step.default.value);
  const path = parsePattern(step.drop.path);
  return detach(schema, path) ? [{ code: "field-removed", message: "is dropped", path }] : [];
}

/** Takes a field out of the schema. One index of a list stands for part of the items, so their schema stays. */
function detach(schema: Schema, path: Pattern): { node: Schema; wasRequired: boolean } | undefined {
  const [parent, name] = [nodeAt(schema, path.slice(0, -1)), path.at(-1)];
  const node = typeof name === "string" ? own(parent?.properties, name) : undefined;
  if (!parent?.properties || !node || path.some((segment) => typeof segment === "number")) return undefined;
  const wasRequired = parent.required?.includes(name as string) ?? false;
  delete parent.properties[name as string];
  parent.required = parent.required?.filter((other) => other !== name);
  return { node, wasRequired };
}

function move(schema: Schema, target: Schema, from: Pattern, to: Pattern): Covered[] {
  const node = nodeAt(schema, from);
  if (node === undefined) return [];
  const wasRequired = detach(schema, from)?.wasRequired ?? false;
  const shared = to.findIndex((segment, i) => segment !== from[i]);
  // Where the old field was always there, so is all that the move creates on the way to the new one.
  attach(
    schema,
    target,
    to,
    clone(node),
    wasRequired && from.length <= shared + 1 ? shared : wasRequired ? to.length - 1 : to.length,
  );
  const emptied = from.slice(0, -1);
  const isEmptied = equal(nodeAt(schema, emptied)?.properties, {}) && !hasPlace(target, emptied);
  if (isEmptied) detach(schema, emptied);
  const code = startsWith(to, from) ? "field-retyped" : "field-removed";
  return [{ code, message: `moves to ${formatPath(to)}`, path: anyIndex(from) }];
}

/** Containers on the way are made like the new schema's, but hold only the moved value. */
function attach(schema: Schema, target: Schema, path: Pattern, moved: Schema, requiredFrom: number): void {
  let parent = schema;
  for (const [depth, segment] of path.entries()) {
    const isLast = depth === path.length - 1;
    const existing = nodeAt(parent, [segment]);
    const { properties, items, required, ...model } = nodeAt(target, path.slice(0, depth + 1)) ?? {};
    const node = isLast
      ? moved
      : (existing ?? { ...model, type: typeof path[depth + 1] === "string" ? "object" : "array" });
    if (typeof segment !== "string") parent.items = node;
    else if (parent.additionalProperties === undefined) setOwn((parent.properties ??= {}), segment, node);
    // A container that a move creates always holds what was moved into it.
    const isCertain =
      depth >= requiredFrom || (!existing && depth > 0 && Object.keys(parent.properties ?? {}).length === 1);
    if (typeof segment === "string" && isCertain && nodeAt(target, path.slice(0, depth))?.required?.includes(segment)) {
      parent.required = [...(parent.required ?? []), segment];
    }
    parent = node;
  }
}

function fits(value: Json, node: Schema): boolean {
  const { violations } = compileChecker({ properties: { value: node } })({ value }, "stored");
  return violations.length === 0;
}

/** Only an enum, or a boolean, lists all that an object may hold, so only there can a `map` be seen to cover it. */
function map(schema: Schema, target: Schema, path: Pattern, values: Record<string, Json>): Covered[] {
  const [node, wanted] = [nodeAt(schema, path), nodeAt(target, path)];
  const possible = node?.enum ?? (node?.type === "boolean" ? [true, false] : []);
  const mapped = possible.map((value) => (typeof value === "object" ? value : (own(values, String(value)) ?? value)));
  if (!node || !wanted || equal(mapped, possible)) return [];
  const isRetyped = !keepsType({ before: node, after: wanted });
  if (isRetyped && !mapped.every((value) => fits(value, wanted))) return [];
  const lost = possible.filter((value, i) => !equal(value, mapped[i]) && !fits(value, wanted));
  const fallback =
    node.default === undefined ? undefined : mapped[possible.findIndex((value) => equal(value, node.default))];
  if (isRetyped) for (const keyword of Object.keys(node)) Reflect.deleteProperty(node, keyword);
  Object.assign(node, isRetyped ? clone(wanted) : {}, { enum: mapped, default: fallback });
  if (lost.length === 0) return [];
  return [
    {
      code: isRetyped ? "field-retyped" : "enum-changed",
      message: `${quote(lost, 200)} are mapped to new values`,
      path,
    },
  ];
}

function setDefault(schema: Schema, target: Schema, path: Pattern, value: Json): Covered[] {
  const [parent, name] = [nodeAt(schema, path.slice(0, -1)), path.at(-1)];
  const [node, wanted] = [nodeAt(schema, path), nodeAt(target, path)];
  if (!parent || !wanted || typeof name !== "string" || !fits(value, wanted)) return [];
  const covered: Covered[] = [];
  if (node && equal(node.default, value) && !equal(wanted.default, value)) {
    node.default = wanted.default;
    covered.push({
      code: "default-changed",
      message: `keeps its old default, ${quote(value)}, in existing objects`,
      path,
    });
  }
  if (nodeAt(target, path.slice(0, -1))?.required?.includes(name) && !parent.required?.includes(name)) {
    parent.required = [...(parent.required ?? []), name];
    covered.push({ code: "required-added", message: `is now required, and is set to ${quote(value)}`, path });
  }
  return covered;
}
