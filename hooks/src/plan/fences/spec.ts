import type { Migrator } from "../../migration/migrate.js";
import { schemaOf, storageVersion, usesWebhook, versionNamed, type CrdSpec, type Schema } from "../../model/crd.js";
import { digest, own } from "../../model/json.js";
import { overlaps, type Pattern } from "../../model/path.js";
import { mapSchemas, mapNodes } from "../../schema/edit.js";
import { withoutZeros } from "../../schema/normalise.js";
import { mapValues, walk } from "../../schema/walk.js";
import { endsOf, MARKER, SPARE, type Fenced } from "./ends.js";
import { afterPost, betweenPhases, FENCE, STAND_IN, withMarker, withRules, type Fence } from "./fences.js";
import { isSeal, sealed } from "./seal.js";

/** Adds fences to a spec, but for the rules that the server has refused, which are given by their digests. */
export type Fencing = (spec: CrdSpec, refused: ReadonlySet<string>) => CrdSpec;

/** While two operators run. */
export function forBothOperators(
  migrators: Fenced[],
  version: string,
  exempt: ReadonlyMap<string, string[]> = new Map(),
): Fencing | undefined {
  const [first] = migrators;
  const migrator =
    first && migrators.length > 1 ? { ...first, stages: migrators.flatMap(({ stages }) => stages) } : first;
  if (migrator === undefined || endsOf(migrator).length === 0) return undefined;
  return (spec, refused) =>
    mapSchemas(spec, (schema, { name, served, storage }) => {
      if (usesWebhook(spec) ? name !== version : !served && !storage) return schema;
      const marked = withMarker(schema, migrator);
      return withRules(marked, taken(betweenPhases(marked, migrator, exempt), refused));
    });
}

/** For the old paths that stay after `post`. `isRead` says which of them the release's operator still reads. */
export function forOldClients(
  { stages }: Migrator,
  staying: { isRead: Pattern[]; oldVersions: string[]; version: string },
  command: string,
): Fencing {
  const slots = stages
    .flatMap((stage) => stage.slots)
    .map((slot) => {
      return {
        ...slot,
        sources: slot.sources.filter((source) => !staying.isRead.some((path) => overlaps(path, source))),
      };
    });
  return (spec, refused) =>
    mapSchemas(spec, (schema, { name, served }) => {
      if (!served || (usesWebhook(spec) && name !== staying.version)) return schema;
      const rules = taken(afterPost(schema, slots, staying.oldVersions.includes(name), command), refused);
      return rules.length > 0 ? withRules(schema, rules) : schema;
    });
}

/** Undefined if the final spec prunes nothing that this one takes. */
export function withSeals(spec: CrdSpec, final: CrdSpec): CrdSpec | undefined {
  let isSealed = false;
  const result = mapSchemas(spec, (schema, { name, served }) => {
    const next = usesWebhook(spec) ? versionNamed(final, name) : storageVersion(final);
    const changed = served && next ? sealed(schema, schemaOf(next)) : schema;
    isSealed ||= changed !== schema;
    return changed;
  });
  return isSealed ? result : undefined;
}

/** For an empty CRD that is about to be deleted. An object that is there already may still be updated, where the server ratchets. */
export function closedToCreates(spec: CrdSpec): CrdSpec {
  return mapSchemas(spec, (schema) =>
    withRules(schema, [{ rule: "false", message: `${FENCE}this CRD has left its release, and is being deleted` }]),
  );
}

const bare = new WeakMap<CrdSpec, CrdSpec>();

/** The spec without all that only guards an upgrade: the marker, the fences and the seals. */
export function withoutFences(spec: CrdSpec): CrdSpec {
  const result =
    bare.get(spec) ??
    (spec.versions.map(schemaOf).some(hasFences) ? mapSchemas(spec, (schema) => mapNodes(schema, unfenced)) : spec);
  bare.set(spec, result);
  return result;
}

function hasFences(schema: Schema): boolean {
  let isFound = !!own(schema.properties, MARKER) || !!schema["x-kubernetes-validations"]?.some(isFence);
  walk(schema, ({ allOf }) => (isFound ||= !!allOf?.some(isSeal)));
  return isFound;
}

export function isFence({ message }: { message?: string }): boolean {
  return message?.startsWith(FENCE) ?? false;
}

function unfenced(node: Schema): Schema {
  const fields = Object.entries(node.properties ?? {}).filter(
    ([name, { description }]) => name !== MARKER && name !== SPARE && description !== STAND_IN,
  );
  return withoutZeros({
    ...node,
    properties: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    additionalProperties: mapValues(node)?.description === STAND_IN ? undefined : node.additionalProperties,
    allOf: node.allOf?.filter((other) => !isSeal(other)),
    "x-kubernetes-validations": node["x-kubernetes-validations"]?.filter((rule) => !isFence(rule)),
  });
}

function taken(fences: Fence[], refused: ReadonlySet<string>): Fence {
  return fences
    .flatMap((rules) => rules.find(({ rule }) => !refused.has(digest(rule))) ?? [])
    .filter(({ rule }) => rule !== "true");
}
