import { destination, isMove, lastReader, type Step } from "../../migration/step.js";
import { actionOf } from "../../model/migration.js";
import type { Schema } from "../../model/crd.js";
import { clone, equal, own, quote, setOwn, type Json } from "../../model/json.js";
import { anyIndex, EACH, formatPath, startsWith, type Pattern } from "../../model/path.js";
import { compileChecker } from "../validate/checker.js";
import { hasPlace, mapValues, nodeAt } from "../walk.js";
import type { Change, Pair } from "./change.js";
import { withRulesJudged } from "./changed-rules.js";
import { withConditionsCredited } from "./conditions.js";
import type { Population } from "./proof/population.js";
import { suggestRenames } from "./renames.js";
import { keepsType } from "./rules/type.js";
import { compareSchemas } from "./schemas.js";

/**
 * Compares the new schema with the old one as the migrations leave it. So a moved field is judged at its new place,
 * where it may still break: by another type, a tighter bound, or a field inside it that has nowhere to go.
 */
export function compareAfterMigrations(schemas: Pair<Schema>, steps: readonly Step[]): Change[] {
  const migrated = steps.length > 0 ? clone(schemas.before) : schemas.before;
  const covered = steps.flatMap((step) =>
    applyStep(step, migrated, schemas.after, lastReader(step, steps) !== step).map((change) =>
      byMigration(change, step.migration),
    ),
  );
  const isDescribed = ({ kind, when, value, path, target = [] }: Step): boolean =>
    !when &&
    (kind === "map" ||
      (kind === "move" && !value && !!nodeAt(schemas.before, path) && !hasPlace(schemas.before, target)));
  const population: Population = {
    before: migrated,
    after: schemas.after,
    written: steps.flatMap((step) => (step.target && !isDescribed(step) ? homesOf(step, steps) : [])),
    vacated: steps.flatMap(({ path, vacates }) => (vacates ? [path] : [])),
  };
  // A value that a step put where the new schema has no place is reported there, as removed.
  const remaining = withRulesJudged(compareSchemas(population), population);
  return [...covered, ...suggestRenames(withConditionsCredited(remaining, steps, population), population)];
}

function homesOf(step: Step, steps: readonly Step[]): Pattern[] {
  const { target = [] } = step;
  return [target, destination(target, steps.slice(steps.indexOf(step) + 1)) ?? target];
}

type Covered = Pick<Change, "code" | "message" | "path">;

function byMigration(change: Covered, name: string): Change {
  return { ...change, impact: "migrated", message: `${change.message}, by the migration ${name}` };
}

/** A step with a `when` leaves the schema as it is, since other objects stay as they are. conditions.ts judges those. */
function applyStep(step: Step, schema: Schema, target: Schema, feedsMore: boolean): Covered[] {
  const [kind, body] = actionOf(step.written);
  if (step.when) return [];
  if (isMove(step)) return move(schema, target, step, feedsMore);
  if (kind === "map") return map(schema, target, step.path, body.values as Record<string, Json>);
  if (kind === "default") return setDefault(schema, target, step.path, body.value ?? null);
  if (step.target) return set(schema, target, step.path);
  return step.vacates && detach(schema, step.path)
    ? [{ code: "field-removed", message: "is dropped", path: step.path }]
    : [];
}

/** What an expression gives can't be known here. `plan` and `convert` check it on each object. */
function set(schema: Schema, target: Schema, path: Pattern): Covered[] {
  const [node, wanted] = [nodeAt(schema, path), nodeAt(target, path)];
  const [parent, name] = [nodeAt(schema, path.slice(0, -1)), path.at(-1)];
  if (!wanted || !parent || typeof name !== "string") return [];
  const cured = node
    ? compareSchemas({ before: node, after: wanted }, path).filter(({ impact }) => impact === "breaking")
    : [];
  const covered: Covered[] = cured.map((change) => ({
    ...change,
    remedy: undefined,
    message: `${change.message}, and is computed`,
  }));
  if (node && parent.properties) setOwn(parent.properties, name, clone(wanted));
  return [...covered, ...nowRequired(parent, target, path, "is computed")];
}

/** A field that the new schema requires, and that a step fills in, counts as always there. */
function nowRequired(parent: Schema, target: Schema, path: Pattern, how: string): Covered[] {
  const name = path.at(-1) as string;
  if (!nodeAt(target, path.slice(0, -1))?.required?.includes(name) || parent.required?.includes(name)) return [];
  parent.required = [...(parent.required ?? []), name];
  return [{ code: "required-added", message: `is now required, and ${how}`, path }];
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

function move(
  schema: Schema,
  target: Schema,
  { path: from, target: to, value }: Step & { target: Pattern },
  feedsMore: boolean,
): Covered[] {
  const source = nodeAt(schema, from);
  if (source === undefined) return [];
  const node = (value && nodeAt(target, to)) ?? source;
  if (!value && equal(from.slice(0, -1), to.slice(0, -1))) renameInRules(schema, from, to);
  // When every item moves, the list goes, or gets new items.
  const holder = from.at(-1) === EACH ? nodeAt(schema, from.slice(0, -1)) : undefined;
  if (holder && startsWith(to, from)) delete holder[holder.items ? "items" : "additionalProperties"];
  const leaves = holder && !startsWith(to, from) ? from.slice(0, -1) : from;
  const wasRequired = detach(feedsMore ? clone(schema) : schema, leaves)?.wasRequired ?? false;
  const verb = value ? "is computed into" : "moves to";
  if (to[0] === "metadata")
    return [{ code: "field-removed", message: `${verb} ${formatPath(to)}`, path: anyIndex(from) }];
  const shared = to.findIndex((segment, i) => segment !== from[i]);
  // Where the old field was always there, so is all that the move creates on the way to the new one.
  attach(
    schema,
    target,
    to,
    clone(node),
    wasRequired && from.length <= shared + 1 ? shared : wasRequired ? to.length - 1 : to.length,
  );
  const emptied = leaves.slice(0, -1);
  const isEmptied = equal(nodeAt(schema, emptied)?.properties, {}) && !hasPlace(target, emptied);
  if (isEmptied) detach(schema, emptied);
  const code = startsWith(to, from) ? "field-retyped" : "field-removed";
  return [{ code, message: `${verb} ${formatPath(to)}`, path: anyIndex(leaves) }];
}

/** A rule that only follows a field to its new name has not changed. */
function renameInRules(schema: Schema, from: Pattern, to: Pattern): void {
  for (const depth of from.keys()) {
    const [was, is] = [from, to].map((path) => path.slice(depth).map(String).join("."));
    if (!/^[\w.]+$/.test(`${was}${is}`)) continue;
    const mention = new RegExp(`(?<=\\b(?:self|oldSelf)\\.)${was?.replaceAll(".", "\\.")}\\b`, "g");
    for (const rule of nodeAt(schema, from.slice(0, depth))?.["x-kubernetes-validations"] ?? [])
      rule.rule = rule.rule.replace(mention, is ?? "");
  }
}

/** Containers on the way are made like the new schema's, but hold only the moved value. */
function attach(schema: Schema, target: Schema, path: Pattern, moved: Schema, requiredFrom: number): void {
  let parent = schema;
  for (const [depth, segment] of path.entries()) {
    const isLast = depth === path.length - 1;
    const existing = nodeAt(parent, [segment]);
    const { properties, items, required, ...model } = nodeAt(target, path.slice(0, depth + 1)) ?? {};
    const isMap = path[depth + 1] === EACH && mapValues(model) !== undefined;
    if (isMap) delete model.additionalProperties;
    const type = isMap || typeof path[depth + 1] === "string" ? "object" : "array";
    const node = isLast ? moved : (existing ?? { ...model, type });
    if (typeof segment !== "string") parent[parent.type === "object" ? "additionalProperties" : "items"] = node;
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
  return [...covered, ...nowRequired(parent, target, path, `is set to ${quote(value)}`)];
}
