import { stepsOf } from "../../migration/kinds/index.js";
import type { Step } from "../../migration/step.js";
import { schemaOf, storageVersion, namesWebhook, type Crd, type CrdVersion, type Schema } from "../../model/crd.js";
import type { Migration } from "../../model/migration.js";
import { formatPath } from "../../model/path.js";
import { mapNodes } from "../edit.js";
import { nodeAt } from "../walk.js";
import { breaking, safe, type Change, type CrdChange, type CrdRule, type Pair } from "./change.js";
import { compareAfterMigrations } from "./migrated.js";
import { sharedVersions, unknownChanges } from "./pairs.js";
import { columns } from "./rules/columns.js";
import { conversion } from "./rules/conversion.js";
import { names } from "./rules/names.js";
import { pruning } from "./rules/pruning.js";
import { scope } from "./rules/scope.js";
import { selectableFields } from "./rules/selectable-fields.js";
import { storage } from "./rules/storage.js";
import { subresources } from "./rules/subresources.js";
import { versions } from "./rules/versions.js";

const RULES: CrdRule[] = [
  scope,
  names,
  versions,
  storage,
  subresources,
  conversion,
  columns,
  selectableFields,
  pruning,
];
const KNOWN = new Set(["schema", ...RULES.flatMap(({ fields }) => fields)]);

/** Every change between two sets of CRDs, in order of CRD name. Labels, annotations and prose are no change. */
export function compareCrds(sides: Pair<readonly Crd[]>, migrations: readonly Migration[] = []): CrdChange[] {
  const all = new Set([...sides.before, ...sides.after].map(({ metadata }) => metadata.name));
  return [...all].sort().flatMap((crd) => {
    const [before, after] = [sides.before, sides.after].map((side) =>
      side.find(({ metadata }) => metadata.name === crd),
    );
    const general = (change: Change): CrdChange => ({ ...change, crd, versions: [] });
    if (!after) return general(removal(before, sides.after, migrations));
    const own = migrations.filter((migration) => migration.crd === crd);
    const inside = predecessorsOf(after, sides.before, own).flatMap((old) =>
      insideSchemas({ before: old, after }, own),
    );
    const outside = before ? outsideSchemas({ before, after }) : [safe("crd-added", "the CRD is added")];
    return [...outside.map(general), ...inside];
  });
}

/** The old CRDs whose objects become this one's: itself, and those that a migration says it was renamed from. */
export function predecessorsOf(crd: Crd, old: readonly Crd[], migrations: readonly Migration[]): Crd[] {
  const { metadata, spec } = crd;
  const former = migrations.flatMap((migration) => (migration.crd === metadata.name && migration.renamedFrom) || []);
  const isFormer = ({ spec: was }: Crd): boolean =>
    former.some(({ group = spec.group, kind = spec.names.kind }) => was.group === group && was.names.kind === kind);
  return old.filter((other) => other.metadata.name === metadata.name || isFormer(other));
}

/** A new name is no cover: on a cluster, the objects stay behind in the old CRD. */
function removal(crd: Crd | undefined, after: readonly Crd[], migrations: readonly Migration[]): Change {
  const successor = crd && after.find((other) => predecessorsOf(other, [crd], migrations).length > 0);
  if (!successor) return breaking("crd-removed", "the CRD is removed");
  const remedy =
    "`crdlift convert` runs the migration on its manifests. On a cluster, the objects have to be created again.";
  return breaking("crd-removed", `the CRD gives way to ${successor.metadata.name}`, { remedy });
}

function outsideSchemas(crds: Pair<Crd>): Change[] {
  return [
    ...RULES.flatMap((rule) => rule.compare(crds)),
    ...unknownChanges({ before: crds.before.spec, after: crds.after.spec }, KNOWN, "spec."),
    ...sharedVersions(crds).flatMap((pair) => unknownChanges(pair, KNOWN, `${pair.after.name}'s `)),
  ];
}

/** A change that several versions share is reported once. */
function insideSchemas(crds: Pair<Crd>, migrations: readonly Migration[]): CrdChange[] {
  const merged = new Map<string, CrdChange>();
  for (const { before, after } of versionsToCompare(crds)) {
    const schemas = { before: rootOf(before), after: rootOf(after) };
    const from = crds.before.metadata.name === crds.after.metadata.name ? "" : `${crds.before.metadata.name} `;
    const label = from + before.name === after.name ? after.name : `${from}${before.name} → ${after.name}`;
    const steps = stepsOf(migrations).filter((step) => after.storage || !keepsOldShape(schemas, step));
    for (const change of compareAfterMigrations(schemas, steps)) {
      const key = JSON.stringify([
        change.code,
        change.impact,
        change.message,
        formatPath(change.path ?? []),
        change.rules?.after.rule,
      ]);
      const first = merged.get(key);
      if (first) first.versions.push(label);
      else merged.set(key, { ...change, crd: crds.after.metadata.name, versions: [label] });
    }
  }
  return [...merged.values()];
}

/** An older version that stays served as it was is not what a step leads to. */
function keepsOldShape({ before, after }: Pair<Schema>, step: Step): boolean {
  const [was, is] = [before, after].map((schema) => nodeAt(schema, step.path));
  if (was === undefined || is === undefined || step.creates) return false;
  return was.type === is.type && (was.enum ?? []).every((value) => is.enum?.includes(value) ?? true);
}

/** With no webhook, the stored objects pass as they are into the new storage version, so it has to take them. */
function versionsToCompare(crds: Pair<Crd>): Pair<CrdVersion>[] {
  const inUse = sharedVersions(crds).filter(({ before, after }) => [before, after].every((v) => v.served || v.storage));
  const stored = { before: storageVersion(crds.before.spec), after: storageVersion(crds.after.spec) };
  return stored.before.name === stored.after.name || namesWebhook(crds.after.spec) ? inUse : [...inUse, stored];
}

/** Generators list fields in a union's choices with nothing said of them, which asks nothing of an object. */
function withBareUnions(node: Schema): Schema {
  const bare = ({ properties = {}, ...choice }: Schema): Schema => {
    const constrained = Object.entries(properties).filter(([, field]) => Object.keys(field).length > 0);
    return constrained.length > 0 ? { ...choice, properties: Object.fromEntries(constrained) } : choice;
  };
  const { oneOf, anyOf } = node;
  return { ...node, ...(oneOf && { oneOf: oneOf.map(bare) }), ...(anyOf && { anyOf: anyOf.map(bare) }) };
}

/** An object has `apiVersion`, `kind` and `metadata`, whether or not its schema says so. */
export function rootOf(version: CrdVersion): Schema {
  const schema = mapNodes(schemaOf(version), withBareUnions);
  const text = { type: "string" };
  const metadata = { type: "object", ...schema.properties?.metadata };
  metadata.properties = { name: text, generateName: text, ...metadata.properties };
  return { ...schema, properties: { apiVersion: text, kind: text, ...schema.properties, metadata } };
}
