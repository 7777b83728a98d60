import { destination, isMove, type Step } from "../../migration/step.js";
import {
  NO_CONVERSION,
  schemaOf,
  storageVersion,
  usesWebhook,
  versionNamed,
  type CrdSpec,
  type CrdVersion,
  type Schema,
} from "../../model/crd.js";
import { equal, stringifyJson } from "../../model/json.js";
import { overlaps, startsWith, type Pattern } from "../../model/path.js";
import { compareSchemas } from "../../schema/compare/schemas.js";
import { mapSchemas, withChild, withNode, withoutProse } from "../../schema/edit.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { makeRoom } from "../../schema/make-room.js";
import { mergeSchemas } from "../../schema/merge.js";
import { withoutZeros } from "../../schema/normalise.js";
import { retain, withFieldsOf } from "../../schema/retain.js";
import { opaque } from "../../schema/shape.js";
import { sharing, withRequiredOf } from "../../schema/share.js";
import { hasPlace, isInShape, knownDepth, nodeAt, PRESERVE } from "../../schema/walk.js";
import { withoutCa } from "./ca-bundle.js";

/** etcd takes 1.5 MiB by default, and a dry run doesn't reach etcd. */
export const MAX_STORED_BYTES = 1_550_000;

/** Rule 2: a spec that serves the old and the new operator at once. It keeps the old storage version and webhook. */
export function bridgeOf(
  old: CrdSpec,
  next: CrdSpec,
  stored: readonly string[],
  steps: readonly Step[],
  isConverted = usesWebhook(old),
): CrdSpec {
  const names = [...new Set([...next.versions, ...old.versions].map(({ name }) => name))];
  const versions = names.map((name) => mergeVersion(name, old, next));
  const matters = ({ name, served }: CrdVersion): boolean =>
    served || stored.includes(name) || name === storageVersion(next).name;
  // With no webhook, a write through one version loses each field that it, or the storage version, lacks.
  const relevant = versions.filter(matters).map(({ name }) => name);
  const union = isConverted ? undefined : mergedFor(steps, unionOf(old, relevant), unionOf(next, relevant));
  const withSchema = (version: CrdVersion): CrdVersion => {
    if (!matters(version) && !old.preserveUnknownFields) return version;
    const own = mergedSchema(version, old, next);
    const isLeaving = union && versionNamed(old, version.name) && !versionNamed(next, version.name)?.served;
    const schema = isLeaving ? withRoomFor(besideOthers(own, union, steps), steps) : (union ?? withRoomFor(own, steps));
    return { ...version, schema: { openAPIV3Schema: withMiddles(schema, steps) } };
  };
  return slimmed({
    ...next,
    names: withoutZeros({
      ...next.names,
      shortNames: joined(next.names.shortNames, old.names.shortNames),
      categories: joined(next.names.categories, old.names.categories),
    }),
    // A second version would wake a webhook that was only named.
    conversion: usesWebhook(old) || names.length === 1 ? old.conversion : NO_CONVERSION,
    versions: versions.map(withSchema),
  });
}

/** A field that one schema declares and the other only keeps has no type in their merge. Steps and fences need one. */
function mergedFor(steps: readonly Step[], old: Schema, next: Schema): Schema {
  const typed = (merged: Schema, end: Pattern): Schema => {
    const [lacking, declaring] = knownDepth(old, end) < knownDepth(next, end) ? [old, next] : [next, old];
    const field = end.slice(0, knownDepth(lacking, end) + 1);
    const node = !nodeAt(lacking, field) && hasPlace(lacking, field) && nodeAt(declaring, field);
    return node ? withNode(merged, field, () => node) : merged;
  };
  const ends = steps.flatMap(({ path, target }) => [path, target ?? path]);
  return withRoomFor(ends.reduce(typed, mergeSchemas(old, next)), steps);
}

/** A rollback undoes a change in place in a field that its release lacks too, and no schema then says what type that had. */
export function withBothTypes(spec: CrdSpec, older: CrdSpec, steps: readonly Step[]): CrdSpec {
  const paths = steps.flatMap((step, i) => {
    if (!step.isReverse || !isMove(step) || !overlaps(step.path, step.target)) return [];
    const home = destination(step.target, steps.slice(i + 1));
    const isKnown = home === undefined || nodeAt(schemaOf(storageVersion(older)), home);
    return isKnown ? [] : [step.path.length < step.target.length ? step.path : step.target];
  });
  if (paths.length === 0) return spec;
  return mapSchemas(spec, (schema) =>
    paths.reduce((wider, path) => withNode(wider, path, (node) => opaque(node.nullable)), schema),
  );
}

/**
 * An earlier upgrade or rollback may have left objects, and an operator, in the middle of a chain of steps. Where the
 * schemas only keep those fields as unknown, nothing shows whether it has, so the bridge declares them.
 */
function withMiddles(schema: Schema, steps: readonly Step[]): Schema {
  return steps.reduce((wider, { path, vacates }, i) => {
    const name = path.at(-1);
    const isMiddle = vacates && steps.slice(0, i).some(({ target }) => equal(target, path));
    return isMiddle && typeof name === "string" && hasPlace(wider, path) && !isInShape(wider, path)
      ? withNode(wider, path.slice(0, -1), (parent) => withChild(parent, name, opaque(true)))
      : wider;
  }, schema);
}

/** A version that the release drops may stay served, and nothing else remembers its rules. */
function besideOthers(own: Schema, union: Schema, steps: readonly Step[]): Schema {
  const written = steps.flatMap(({ target }) => (target && nodeAt(own, target) ? [target] : []));
  const wider = written.reduce((schema, path) => retain(schema, union, path), sharing(own, union, true));
  const retyped = fieldsOnlyIn(union, wider, true).reduce((schema, path) => retain(schema, union, path), wider);
  return withRequiredOf(retyped, union);
}

/** With no webhook, versions that are served together share their fields. Each keeps its own rules and defaults. */
export function withSharedFields(spec: CrdSpec, moves: readonly Step[] = []): CrdSpec {
  const schemas = spec.versions.filter(({ served, storage }) => served || storage).map(schemaOf);
  if (usesWebhook(spec) || schemas.every((schema) => equal(schema, schemas[0]))) return spec;
  const shared = mapSchemas(spec, (own, { served, storage }) => {
    const wider = served || storage ? schemas.reduce((schema, other) => sharing(schema, other), own) : own;
    // A default at an old path would look like a second value.
    const sources = storage || wider === own ? [] : moves.filter(({ path }) => nodeAt(wider, path));
    return sources.reduce((schema, { path }) => makeRoom(schema, path, true), wider);
  });
  return shared.versions.every(
    (version, i) => schemaOf(version) === schemaOf(spec.versions[i] ?? version) || !version.schema,
  )
    ? spec
    : shared;
}

/** For an older copy beside a newer: the fields that it needs, under the newer one's rules. */
export function withFieldsFor(live: CrdSpec, older: CrdSpec, steps: readonly Step[]): CrdSpec {
  return mapSchemas(live, (schema, { name }) => {
    const sources = older.versions.filter((version) => version.name === name || !usesWebhook(live));
    const wider = sources
      .filter(({ served }) => served)
      .map(schemaOf)
      .reduce(withFieldsOf, schema);
    return equal(wider, schema) ? schema : withRoomFor(wider, steps.filter(isMove));
  });
}

/** Whether a client of `old` can notice that the CRD became `next`, other than by what is new in it. */
export function specTakesAway(old: CrdSpec, next: CrdSpec): boolean {
  const lacks = <T>(before: T[] | undefined, after: T[] | undefined): boolean =>
    (before ?? []).some((item) => !after?.some((other) => equal(item, other)));
  const versionLoses = (version: CrdVersion): boolean => {
    const after = versionNamed(next, version.name);
    return (
      after === undefined ||
      (version.served && !after.served) ||
      lacks(Object.keys(version.subresources ?? {}), Object.keys(after.subresources ?? {})) ||
      // A client that writes status with the object is ignored from then on.
      (!version.subresources?.status && after.subresources?.status !== undefined) ||
      !equal({ ...after.subresources?.scale, ...version.subresources?.scale }, after.subresources?.scale ?? {}) ||
      lacks(version.selectableFields, after.selectableFields) ||
      schemaTakesAway(effectiveSchema(old, version), effectiveSchema(next, after))
    );
  };
  return (
    lacks(old.names.shortNames, next.names.shortNames) ||
    lacks(old.names.categories, next.names.categories) ||
    (["kind", "listKind", "singular"] as const).some((role) => old.names[role] !== next.names[role]) ||
    !sameConversion(old, next) ||
    old.versions.some(versionLoses)
  );
}

/** By the rules of `diff`. A new default breaks nobody, but the old operator would read it. */
function schemaTakesAway(before: Schema, after: Schema): boolean {
  if (equal(before, after)) return false;
  return compareSchemas({ before, after }).some(
    ({ impact, code }) => impact === "breaking" || code === "default-changed",
  );
}

function sameConversion(a: CrdSpec, b: CrdSpec): boolean {
  return (
    usesWebhook(a) === usesWebhook(b) && (!usesWebhook(a) || equal(withoutCa(a.conversion), withoutCa(b.conversion)))
  );
}

/** A CRD left from `apiextensions.k8s.io/v1beta1` prunes nothing, whatever its schema says. */
export function effectiveSchema(spec: CrdSpec, version: CrdVersion): Schema {
  return schemaOf(spec.preserveUnknownFields ? { ...version, schema: undefined } : version);
}

export function withStorage(spec: CrdSpec, name: string): CrdSpec {
  return { ...spec, versions: spec.versions.map((version) => ({ ...version, storage: version.name === name })) };
}

export function withServed(spec: CrdSpec, isServed: (version: CrdVersion) => boolean): CrdSpec {
  return { ...spec, versions: spec.versions.map((version) => ({ ...version, served: isServed(version) })) };
}

/** With `/status` turned on where `shipped` has it or, if it doesn't gain any, turned off where `shipped` lacks it. */
export function withStatusOf(spec: CrdSpec, shipped: CrdSpec, gains: boolean): CrdSpec {
  const versions = spec.versions.map((version) => {
    const model = versionNamed(shipped, version.name);
    const status = model?.subresources?.status;
    if (!model || (status !== undefined) !== gains || (version.subresources?.status !== undefined) === gains)
      return version;
    const subresources = withoutZeros({ ...version.subresources, status });
    return withoutZeros({ ...version, subresources: Object.keys(subresources).length > 0 ? subresources : undefined });
  });
  return versions.every((version, i) => version === spec.versions[i]) ? spec : { ...spec, versions };
}

export function withoutNames(spec: CrdSpec, isGiven: (shortName: string) => boolean): CrdSpec {
  if (!spec.names.shortNames?.some(isGiven)) return spec;
  const shortNames = spec.names.shortNames.filter((name) => !isGiven(name));
  return { ...spec, names: withoutZeros({ ...spec.names, shortNames }) };
}

/** A chart keeps its migrations for ever. A move whose source left the schema long ago needs no room. */
export function withRoomFor(schema: Schema, steps: readonly Step[]): Schema {
  const targets: Pattern[] = [];
  return steps.reduce((roomy, step) => {
    const { path: from, target: to } = step;
    if (!to && !step.vacates) return roomy;
    if (!to || equal(from, to)) return makeRoom(roomy, from, false);
    const applies = overlaps(from, to)
      ? nodeAt(schema, from.length < to.length ? from : to)?.[PRESERVE]
      : hasPlace(schema, from) || targets.some((target) => startsWith(from, target));
    if (!applies) return roomy;
    targets.push(to);
    return makeRoom(makeRoom(roomy, from, true), to, true);
  }, schema);
}

/** A union in every version can outgrow etcd. Descriptions are most of a large CRD, and the final one has them. */
function slimmed(spec: CrdSpec): CrdSpec {
  return Buffer.byteLength(stringifyJson(spec)) > MAX_STORED_BYTES - 270_000 ? mapSchemas(spec, withoutProse) : spec;
}

function mergeVersion(name: string, oldSpec: CrdSpec, nextSpec: CrdSpec): CrdVersion {
  const [old, next] = [versionNamed(oldSpec, name), versionNamed(nextSpec, name)];
  // A new /status waits until the old operator has gone.
  const subresources = withoutZeros({
    ...next?.subresources,
    ...old?.subresources,
    status: (old ?? next)?.subresources?.status,
  });
  return withoutZeros({
    ...(next ?? old),
    name,
    served: old?.served === true || next?.served === true,
    storage: old?.storage === true,
    subresources: Object.keys(subresources).length > 0 ? subresources : old?.subresources,
    selectableFields: joined(next?.selectableFields, old?.selectableFields),
  });
}

function mergedSchema(version: CrdVersion, oldSpec: CrdSpec, nextSpec: CrdSpec): Schema {
  const [old, next] = [versionNamed(oldSpec, version.name), versionNamed(nextSpec, version.name)];
  if (!old) return schemaOf(version);
  return next ? mergeSchemas(effectiveSchema(oldSpec, old), schemaOf(next)) : effectiveSchema(oldSpec, old);
}

/** Where versions differ in a default, the storage version's stands. */
function unionOf(spec: CrdSpec, names: readonly string[]): Schema {
  return spec.versions
    .filter(({ name, storage }) => !storage && names.includes(name))
    .map((version) => effectiveSchema(spec, version))
    .reduce((union, schema) => mergeSchemas(union, schema), effectiveSchema(spec, storageVersion(spec)));
}

function joined<T>(first: T[] = [], second: T[] = []): T[] {
  return [...first, ...second.filter((item) => !first.some((other) => equal(item, other)))];
}
