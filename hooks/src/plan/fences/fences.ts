import type { Migrator } from "../../migration/migrate.js";
import type { Slot } from "../../migration/slots.js";
import { destination, originsOf } from "../../migration/step.js";
import type { CelRule, Schema } from "../../model/crd.js";
import { own } from "../../model/json.js";
import { EACH, formatPath, overlaps, startsWith, type Path, type Pattern } from "../../model/path.js";
import { mapNodes, withChild, withNode } from "../../schema/edit.js";
import { withoutZeros } from "../../schema/normalise.js";
import { isInShape, knownDepth, mapValues, nodeAt, PRESERVE, RESOURCE_FIELDS } from "../../schema/walk.js";
import { all, any, isTyped, isVisible, not, reach, same, some, type Term } from "./cel.js";
import { endsOf, halfOf, MARKER, SPARE, type End } from "./ends.js";

/** How every fence's message begins. */
export const FENCE = "crdlift: ";

/** The server limits the length of a rule. */
const MOST_FIELDS = 50;

/** The first of its rules that the server takes is used. */
export type Fence = CelRule[];

export function withRules(schema: Schema, rules: CelRule[]): Schema {
  return withoutZeros({
    ...schema,
    "x-kubernetes-validations": [...(schema["x-kubernetes-validations"] ?? []), ...rules],
  });
}

/** The description of a field that is declared only so that a rule can name it. */
export const STAND_IN = `${FENCE}an upgrade is moving this field`;
const UNKNOWN: Schema = { description: STAND_IN, nullable: true, [PRESERVE]: true };

/**
 * A rule can't name a field that is only kept as unknown, so it is declared, with no type. Nor can it look inside that.
 * But a type would reject what the CRD takes, so only `spec` and `status` are assumed to be objects.
 */
function withStandIn(schema: Schema, path: Pattern): Schema {
  const depth = knownDepth(schema, path);
  const [parent, key] = [nodeAt(schema, path.slice(0, depth)), path[depth]];
  if (typeof key !== "string" || parent?.type !== "object" || !parent[PRESERVE]) return schema;
  if ((depth === 0 || parent["x-kubernetes-embedded-resource"]) && RESOURCE_FIELDS.includes(key)) return schema;
  const isObject = depth === 0 && ["spec", "status"].includes(key);
  const standIn = isObject ? { type: "object", ...UNKNOWN } : UNKNOWN;
  const declared = withNode(schema, path.slice(0, depth), (node) => withChild(node, key, standIn));
  return withStandIn(declared, path);
}

/** The server holds two objects equal if they have as many unknown fields, whatever their names. Maps it compares by key. */
function asMap(node: Schema): Schema {
  const isPlain = Object.keys(node).every((key) =>
    ["type", "description", "nullable", "default", PRESERVE].includes(key),
  );
  return isPlain && node.type === "object" && node[PRESERVE] ? { ...node, additionalProperties: UNKNOWN } : node;
}

/** The schema with the marker, and with room for the spare copies. */
export function withMarker(bare: Schema, migrator: Migrator): Schema {
  const paths = endsOf(migrator).map(({ path }) => path);
  const schema = paths.reduce((wider, path) => withNode(wider, path, asMap), paths.reduce(withStandIn, bare));
  const ends = endsOf(migrator).filter(({ path }) => isVisible(schema, path));
  const shapeOf = (node: Schema): Schema =>
    mapNodes(node, ({ type, format, nullable, properties, items, additionalProperties, ...rest }) => {
      const open = { [PRESERVE]: rest[PRESERVE], "x-kubernetes-int-or-string": rest["x-kubernetes-int-or-string"] };
      return withoutZeros({ type, format, nullable, properties, items, additionalProperties, ...open });
    });
  const marked = (node: Schema, half: string[]): Schema => {
    const spares = ends.filter(({ path, isComparable }) => halfOf(path).length === half.length && !isComparable);
    const copies = spares.flatMap(({ key, holder }): [string, Schema][] => [
      [key, shapeOf(nodeAt(schema, holder) ?? {})],
      [`${key}Alone`, { type: "boolean" }],
    ]);
    const spare = copies.length > 0 && { [SPARE]: { type: "object", properties: Object.fromEntries(copies) } };
    return mapValues(node) || !node.type
      ? node
      : { ...node, properties: { ...node.properties, [MARKER]: { type: "boolean" }, ...spare } };
  };
  const hasStatus = ends.some(({ path }) => path[0] === "status");
  return marked(hasStatus ? withNode(schema, ["status"], (status) => marked(status, ["status"])) : schema, []);
}

/**
 * Between the phases, a write with no marker can't drop an end, unless its value is at the other end or that is written
 * anew. `exempt` names the objects from which this release's own manifests may be about to drop an end.
 */
export function betweenPhases(schema: Schema, migrator: Migrator, exempt: ReadonlyMap<string, string[]>): Fence[] {
  const [now, then] = rootsOf(schema);
  const ends = endsOf(migrator).filter(
    ({ path }) => isVisible(schema, path) && isVisible(schema, [...halfOf(path), MARKER]),
  );
  return [...new Set(ends.map(({ path }) => formatPath(path)))].map((text) => {
    const roles = ends.filter(({ path }) => formatPath(path) === text) as [End, ...End[]];
    const [{ path, holder, others }] = roles;
    const [marker, names] = [[...halfOf(path), MARKER], exempt.get(text)];
    const rule = any(
      some(now, marker),
      not(some(then, path)),
      some(now, path),
      holder !== path && not(some(now, holder, ({ text: list }) => `size(${list}) > 0`)),
      names && `self.metadata.name in ${JSON.stringify(names)}`,
      ...roles.map((end) => mayGo(end, now, then)),
    );
    const message =
      `${FENCE}${text} would be lost: an upgrade is moving it ${roles[0].isSource ? "to" : "from"} ${formatPath(others[0] ?? [])}. ` +
      `Try again once that has ended. To remove the value on purpose, also set ${formatPath(marker)} to true`;
    return [{ rule, message }];
  });
}

function mayGo(
  { path, holder, others, twins, key, isComparable, route: steps, isSource }: End,
  now: Term,
  then: Term,
): string {
  const visible = others.filter((other) => isVisible(now.node, other));
  // No rule sees a label, or into an untyped field. A path that the schema lacks holds nothing.
  const isHidden = others.some((other) => !visible.includes(other) && isInShape(now.node, other));
  const isThere = isHidden ? "true" : any(...visible.map((other) => some(now, other)));
  const isNew = (other: Pattern): string => {
    if (!other.includes(EACH)) return all(some(now, other), not(same(reach(now, other), reach(then, other))));
    const [items, field] = splitAtItem(other);
    return all(not(some(then, other)), some(now, other), not(some(now, items, (item) => not(some(item, field)))));
  };
  const counterparts = (part: Pattern): Pattern[] =>
    isSource
      ? steps.flatMap((_, i) => [destination(part, steps.slice(0, i + 1)) ?? []])
      : originsOf(part as Path, steps);
  // Setting one field of an object says nothing of its others. They are sorted as the server gives them to the next run.
  const fields = holder !== path ? [] : Object.keys(nodeAt(now.node, path)?.properties ?? {}).sort();
  // A value that was at another end is safe only with a client that has kept that end.
  const isKept = (home: Pattern): string =>
    any(...visible.filter((other) => overlaps(other, home)).map((other) => some(now, other)));
  const isCarried = (part: Pattern): string =>
    any(
      not(some(then, part)),
      ...counterparts(part)
        .filter((home) => home.length > 0 && !overlaps(home, path))
        .flatMap((home) => [all(same(reach(then, part), reach(then, home)), isKept(home)), isNew(home)]),
    );
  const homes = isSource ? counterparts(path).filter((home) => !home.includes(EACH)) : [];
  const isWritten = any(
    ...twins
      .filter((other) => isVisible(now.node, other))
      .map((other) => isNew(homes.findLast((home) => startsWith(home, other)) ?? other)),
  );
  // No rule can go through the keys of a map, so it may give way only to an end that had all of them, or gets them.
  const isStandIn = (field: string): boolean => nodeAt(now.node, [...path, field])?.description === STAND_IN;
  const isMap = holder === path && fields.every(isStandIn) && nodeAt(now.node, path)?.type === "object";
  const isWhole = (other: Pattern): string =>
    any(...[then, now].map((at) => same(reach(then, path), reach(at, other))));
  const isReplaced =
    fields.length <= MOST_FIELDS &&
    all(isWritten, isMap && any(...visible.map(isWhole)), ...fields.map((field) => isCarried([...path, field])));
  const spare = [...halfOf(path), SPARE];
  const isSpare = isComparable
    ? all(isThere, same(reach(then, path), reach(then, others[0] ?? [])))
    : all(same(reach(then, holder), reach(then, [...spare, key])), any(isThere, some(then, [...spare, `${key}Alone`])));
  return any(isReplaced, isSpare);
}

/**
 * After `post` the operator no longer reads a source, so it can't be changed or newly set on its own. Through a version
 * whose clients don't know the target, that can't be dropped either.
 */
export function afterPost(schema: Schema, slots: readonly Slot[], isOldVersion: boolean, command: string): Fence[] {
  const [now, then] = rootsOf(schema);
  return slots.flatMap((slot) =>
    slot.sources
      .filter((source) => isVisible(schema, source))
      .flatMap((source): Fence[] => {
        const [items, field] = splitAtItem(source);
        const target = overlaps(items, slot.target) ? slot.target.slice(items.length) : undefined;
        const there = (item: Term): string => (target && slot.target[0] !== "metadata" ? some(item, target) : "true");
        const unseen = (
          was: (item: Term, value: Term) => string,
          agrees: (item: Term, value: Term) => string,
        ): string =>
          some(now, items, (item) => some(item, field, (value) => not(any(was(item, value), agrees(item, value)))));
        // A list is sent whole, and so loses the targets in its items.
        const guardsTarget = (isOldVersion || items.length > 0) && isVisible(schema, slot.target);
        const wasThere = (item: Term, value: Term): string =>
          some(then, items, (old) =>
            all(same(reach(old, field), value), guardsTarget && any(there(item), not(there(old)))),
          );
        const moved = `${FENCE}${formatPath(source)} has moved to ${formatPath(slot.target)}, and is no longer read.`;
        const message = `${moved} Convert the manifest: ${command}`;
        const agreements = agreementsIn(slot, target);
        const hasTargets = not(unseen(() => "false", there));
        const keepsTarget =
          isOldVersion && items.length === 0 && any(not(some(then, slot.target)), some(now, slot.target));
        return [
          agreements.map((agrees) => ({ rule: all(not(unseen(wasThere, agrees)), keepsTarget), message })),
          [
            { rule: any("oldSelf.hasValue()", hasTargets), message, optionalOldSelf: true },
            // Before 1.30 no rule can tell a create, so this one also stops an update that removes only the target.
            ...(slot.steps.every(({ when, value }) => !when && !value)
              ? [{ rule: hasTargets, message: `${moved} Remove both, or convert the manifest: ${command}` }]
              : []),
          ],
        ];
      }),
  );
}

/** Ways to say that a source's value is at its target too, the most exact first. */
function agreementsIn(
  { steps, target: whole }: Slot,
  target: Pattern | undefined,
): ((item: Term, value: Term) => string)[] {
  const [step] = steps;
  const at = (item: Term): Term | undefined => (target && !target.includes(EACH) ? reach(item, target) : undefined);
  const asItIs = (item: Term, value: Term): string => same(value, at(item));
  if (!step?.value) return [asItIs];
  const isOwn = steps.length === 1 && step.kind === "move" && step.target?.length === whole.length;
  const { text, reads } = step.value;
  const computed = (item: Term, value: Term): string => {
    const result = at(item);
    return result && isTyped(result.node) && isTyped(value.node)
      ? all(
          ...result.guards,
          `[${result.text}].all(result, [${value.text}].all(self, [dyn(result)] == [dyn(${text})]))`,
        )
      : "false";
  };
  return [...(isOwn && reads.every(({ variable }) => variable === "self") ? [computed] : []), () => "false"];
}

/** The ends that a schema's fences protect between the phases. */
export function fencedIn(schema: Schema): string[] {
  const messages = own(schema.properties, MARKER) ? (schema["x-kubernetes-validations"] ?? []) : [];
  return messages.flatMap(({ message = "" }) =>
    message.startsWith(FENCE) ? message.slice(FENCE.length, message.indexOf(" would be lost")) : [],
  );
}

function rootsOf(node: Schema): [Term, Term] {
  return [
    { text: "self", node, guards: [] },
    { text: "oldSelf", node, guards: [] },
  ];
}

function splitAtItem(pattern: Pattern): [items: Pattern, field: Pattern] {
  const depth = pattern.lastIndexOf(EACH) + 1;
  return [pattern.slice(0, depth), pattern.slice(depth)];
}
