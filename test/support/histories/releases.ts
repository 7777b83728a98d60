import fc from "fast-check";

const HOLDERS = ["spec", "nested", "item", "status"] as const;
const NAMES = ["a", "b", "c"];
/** What a `default` step fills in. Clients write numbers from 101 up, each once. */
export const DEFAULT = 7;

/** A field keeps its `id` through renames. A name that comes back is another field. */
export interface Field {
  id: number;
  /** Directly in spec, in an object under it, in the items of a list, in status, or a label. */
  holder: (typeof HOLDERS)[number] | "label";
  name: string;
  /** 7 is `{value: 7}`, or `v7`; or, if it is odd, 1007. */
  isWrapped?: boolean;
  isText?: boolean;
  isMapped?: boolean;
  /** An even value is dropped on the way here. */
  isOddOnly?: boolean;
  /** What its steps have been, so far. */
  steps: string[];
}

export interface Shape {
  fields: Field[];
  /** The name of the object that holds the nested fields. */
  parent: string;
  /** The last is the storage version. */
  versions: string[];
  migrations: { name: string; steps: object[] }[];
  /** The fields that a migration has dropped. */
  dropped: number[];
  /** Whether its objects keep unknown fields beside those that they declare. */
  isOpen?: boolean;
  /** Whether they declare none of the fields that change. */
  isUntyped?: boolean;
}

const OF_SCHEMA = ["add", "abandon", "bring-back", "swap-version", "add-version"];
export const OF_PLACE = [
  "rename",
  "rename",
  "rename-parent",
  "late",
  "keepNew",
  "keepOld",
  "default",
  "label",
  "cross",
];
export const OF_VALUE = [
  "drop",
  "wrap",
  "compute",
  "one-way",
  "recompute",
  "map",
  "set",
  "derive",
  "move-when",
  "set-when",
  "refuse",
];
export const change = fc.record(
  {
    kind: fc.constantFrom(...OF_SCHEMA, ...OF_PLACE, ...OF_VALUE, "edit-step"),
    pick: fc.nat(5),
    to: fc.nat(5),
    /** Its steps go at the end of the previous release's file. */
    isAppended: fc.constantFrom(false, false, true),
  },
  { noNullPrototype: true },
);
export type Change = { kind: string; pick: number; to: number; isAppended?: boolean };

/** The path of a field as a list of keys; `*` is each item. */
export function pathIn(shape: Shape, { holder, name, isWrapped }: Field): string[] {
  const parents = {
    spec: ["spec"],
    nested: ["spec", shape.parent],
    item: ["spec", "items", "*"],
    status: ["status"],
    label: ["metadata", "labels"],
  };
  return [...parents[holder], name, ...(isWrapped ? ["value"] : [])];
}

const textOf = (path: string[]) => path.join(".").replace(".*", "[*]");

/** The first release, and one more for each list of changes. */
export function releasesOf(changes: Change[][], schema: Pick<Shape, "isOpen" | "isUntyped"> = {}): Shape[] {
  const fields = HOLDERS.map((holder, id): Field => ({ id, holder, name: "a", steps: [] }));
  const releases: Shape[] = [{ fields, parent: "p0", versions: ["v1"], migrations: [], dropped: [], ...schema }];
  for (const [i, list] of changes.entries()) {
    const shape = structuredClone(releases.at(-1)!);
    // A name is free again only in the release after the one that gave it up.
    const taken = [...shape.fields];
    const steps = list.flatMap((one, n) => apply(shape, one, { id: 10 * (i + 1) + n, taken, earlier: releases }));
    if (list[0]?.isAppended && shape.migrations.length > 0) shape.migrations.at(-1)!.steps.push(...steps);
    else if (steps.length > 0) shape.migrations.push({ name: `release-${i + 1}`, steps });
    releases.push(shape);
  }
  return releases;
}

function apply(shape: Shape, { kind, pick, to }: Change, { id, taken, earlier }): object[] {
  const field = shape.fields[pick % shape.fields.length];
  const isFree = ({ holder, name }) =>
    ![...taken, ...shape.fields].some((other) => other.holder === holder && other.name === name);
  const at = (one: Field) => textOf(pathIn(shape, { ...one, isWrapped: false }));
  const namesakesOf = ({ holder, name }) =>
    earlier
      .flatMap(({ fields }) => fields)
      .filter((old) => old.holder === holder && old.name === name && !shape.fields.some(({ id }) => id === old.id))
      .map(({ id }) => id);
  const version = `v${Number(shape.versions.at(-1)!.slice(1)) + 1}`;
  if (kind === "swap-version") shape.versions = [version];
  if (kind === "add-version") shape.versions = [shape.versions.at(-1)!, version];
  if (kind === "add" || kind === "bring-back") {
    const gone = earlier.flatMap(({ fields }) => fields).filter((old) => isFree(old) && old.holder !== "label");
    const { holder, name } = (kind === "bring-back" && gone[pick % gone.length]) || {
      holder: HOLDERS[pick % 4],
      name: NAMES[to % 3],
    };
    if (isFree({ holder, name })) shape.fields.push({ id, holder, name, steps: [] });
  }
  if (kind === "rename-parent") {
    const from = `spec.${shape.parent}`;
    shape.parent = `p${id}`;
    return [{ move: { from, to: `spec.${shape.parent}` } }];
  }
  if (kind === "edit-step") {
    const steps = shape.migrations.flatMap((migration) => migration.steps);
    const body = steps[pick % steps.length]?.move ?? steps[pick % steps.length]?.set;
    if (body?.value) body.value = `(${body.value})`;
    else if (body) body.onConflict ??= "refuse";
  }
  if (field === undefined || !taken.includes(field)) return [];

  const replace = (...next: Partial<Field>[]) => {
    const made = next.map((changed) => ({ ...field, ...changed, steps: [...field.steps, kind] }));
    shape.fields = [...shape.fields.filter((other) => other !== field), ...made];
    // A `set` replaces what an abandoned field has left at its path.
    if (kind.startsWith("set")) shape.dropped.push(...made.flatMap(namesakesOf));
  };
  if (kind === "abandon" || kind === "drop") {
    replace();
    // crdlift refuses a migration that leads nowhere, so a field that a step has written must be dropped by name.
    if (kind === "abandon" && field.steps.length === 0) return [];
    // A value that an abandoned field has left under the same name goes too.
    shape.dropped.push(field.id, ...namesakesOf(field));
    return [{ drop: { path: at(field) } }];
  }
  const isNumber = !field.isWrapped && !field.isText;
  if (kind === "refuse" && isNumber)
    return [{ refuse: { path: at(field), message: "Not that." }, when: "self == 111" }];
  if (kind === "wrap" && !field.isWrapped && field.holder !== "label") {
    replace({ isWrapped: true });
    return [{ move: { from: at(field), to: `${at(field)}.value` } }];
  }
  const codec = ["'v' + string(self)", "int(self.substring(1))"];
  const [value, back] = field.isText ? codec.toReversed() : codec;
  if (kind === "recompute" && isNumber && !field.steps.includes(kind)) {
    replace({ isText: true });
    // With no type in the schema, only a condition can tell a result from an input.
    const when = shape.isUntyped ? "type(self) == int" : undefined;
    return [{ move: { from: at(field), to: at(field), value, back }, when }];
  }
  if (kind === "map" && isNumber && !field.isMapped) {
    replace({ isMapped: true });
    const odd = Array.from({ length: 15 }, (_, i) => 101 + 2 * i);
    return [{ map: { path: at(field), values: Object.fromEntries(odd.map((n) => [n, n + 1000])) } }];
  }

  const isSimple = field.holder === "spec" || field.holder === "status";
  const elsewhere = {
    label: field.holder === "spec" && isNumber ? "label" : undefined,
    cross: isSimple ? ({ spec: "status", status: "spec" } as const)[field.holder] : undefined,
  }[kind];
  const holder =
    field.holder === "label" ? "spec" : (elsewhere ?? (to > 3 && field.holder === "spec" ? "nested" : field.holder));
  const renamed = { holder, name: NAMES[to % 3] } as const;
  // `onConflict` would settle for the value that an abandoned field has left there.
  const wasUsed = earlier.some(({ fields }) =>
    fields.some((old) => old.holder === holder && old.name === renamed.name),
  );
  if (!isFree(renamed) || (wasUsed && kind.startsWith("keep"))) return [];
  const move = { from: at(field), to: at({ ...field, ...renamed }) };
  if ((kind === "compute" || kind === "one-way" || holder === "label") && !field.isWrapped) {
    replace({ ...renamed, isText: !field.isText });
    return [{ move: { ...move, value, back: kind === "one-way" ? undefined : back } }];
  }
  const input = `${holder === field.holder && holder === "item" ? "parent" : `object.${at(field).replace(/\.\w$/, "")}`}.${field.name}`;
  const drop = { drop: { path: move.from } };
  if (kind.endsWith("-when") && isNumber) shape.dropped.push(...namesakesOf(field));
  if (kind === "derive" && isNumber && isSimple) {
    shape.fields.push({ ...renamed, id, steps: [kind] });
    shape.dropped.push(...namesakesOf(renamed));
    field.steps.push("input");
    return [{ set: { path: move.to, value: `object.?${move.from.replace(".", ".?")}.optMap(n, n + 5000)` } }];
  }
  if ((kind === "set" || kind === "set-when") && isNumber) {
    replace({ ...renamed, isOddOnly: field.isOddOnly || kind === "set-when" });
    return [{ set: { path: move.to, value: input }, when: kind === "set" ? undefined : `${input} % 2 == 1` }, drop];
  }
  if (kind === "move-when" && isNumber) {
    replace({ ...renamed, isOddOnly: true });
    return [{ move, when: "self % 2 == 1" }, drop];
  }
  if (kind === "default" && isNumber) {
    replace(renamed);
    return [{ move }, { default: { path: move.to, value: DEFAULT } }];
  }
  if (!["rename", "late", "keepNew", "keepOld", "cross"].includes(kind)) return [];
  replace(renamed);
  return [
    {
      move: { ...move, onConflict: kind.startsWith("keep") ? kind : undefined },
      phase: kind === "late" ? "post" : undefined,
    },
  ];
}

export function crdOf(shape: Shape, group: string) {
  const object = (properties: object) => ({
    type: "object",
    ...(Object.keys(properties).length > 0 && { properties }),
  });
  const holder = (properties: object) => ({
    ...object(properties),
    ...((shape.isOpen || shape.isUntyped) && { "x-kubernetes-preserve-unknown-fields": true }),
  });
  const leaf = ({ isText }: Field) => ({ type: isText ? "string" : "integer" });
  const of = (place: string) =>
    Object.fromEntries(
      shape.fields.flatMap((field) =>
        field.holder === place && !shape.isUntyped
          ? [[field.name, field.isWrapped ? object({ value: leaf(field) }) : leaf(field)]]
          : [],
      ),
    );
  const name = { type: "string" };
  const spec = holder({
    ...of("spec"),
    [shape.parent]: holder({ ...(!shape.isUntyped && { name }), ...of("nested") }),
    items: { type: "array", items: holder({ name, ...of("item") }) },
  });
  const versions = shape.versions.map((version) => ({
    name: version,
    served: true,
    storage: version === shape.versions.at(-1),
    schema: { openAPIV3Schema: object({ spec, status: holder({ name, ...of("status") }) }) },
    subresources: { status: {} },
  }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: { group, scope: "Namespaced", names: { plural: "widgets", kind: "Widget" }, versions },
  };
}

/** As the loader would give it. */
export function releaseOf(shape: Shape, group: string) {
  const location = { file: "history" };
  const migrations = JSON.parse(JSON.stringify(shape.migrations)).map((migration) => ({
    ...migration,
    crd: `widgets.${group}`,
    location,
    stepLocations: [],
  }));
  return { crds: [{ crd: crdOf(shape, group), location }], migrations, findings: [] };
}
