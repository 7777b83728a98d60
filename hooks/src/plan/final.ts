import { movesIn } from "../migration/steps.js";
import type { Course } from "../model/course.js";
import { schemaOf, storageVersion, usesWebhook, versionNamed, type CrdSpec, type Schema } from "../model/crd.js";
import { overlaps, type Pattern } from "../model/path.js";
import { retain } from "../schema/retain.js";
import { bridgeOf, mapSchemas, sameConversion, withRoomFor, withStorage } from "./bridge.js";
import { storedVersions } from "./course.js";

/** Rule 3: the shipped spec, plus the fields and versions that are in use. */
export function finalSpec(course: Course, fields: readonly Pattern[], versions: readonly string[]): CrdSpec {
  const shipped = course.shipped.crd.spec;
  if (fields.length === 0 && versions.length === 0) return shipped;
  const union = withStorage(convertedBridge(course), storageVersion(shipped).name);
  // With no webhook, a version that stays served must have the same schema as the others.
  const base = versions.length > 0 && !usesWebhook(shipped) ? union : withFields(course, fields);
  const listed = union.versions.flatMap((version) => {
    if (versions.includes(version.name)) return [version];
    const served = versionNamed(shipped, version.name)?.served;
    return served === undefined ? [] : [{ ...(versionNamed(base, version.name) ?? version), served }];
  });
  return { ...shipped, versions: listed };
}

/** The bridge, once the shipped conversion has replaced the live one. */
export function convertedBridge({ bridge, shipped, live, view }: Course): CrdSpec {
  const next = shipped.crd.spec;
  if (sameConversion(bridge, next)) return bridge;
  const converted = { ...bridge, conversion: next.conversion };
  return usesWebhook(next) ? converted : bridgeOf(converted, next, storedVersions(live), view?.migrator?.steps ?? []);
}

function withFields({ shipped, view }: Course, fields: readonly Pattern[]): CrdSpec {
  const spec = shipped.crd.spec;
  const open = [...fields];
  // Whoever still sends the source of a move sends nothing at its target, which then can't be required.
  const moves = movesIn(view?.migrator?.steps ?? []).filter(
    ({ from, to }) => open.some((path) => overlaps(path, from)) && open.push(to),
  );
  const widen = (schema: Schema, source: Schema | undefined): Schema => {
    const wider = fields.reduce((node, path) => retain(node, source, path), schema);
    return withRoomFor(wider, moves);
  };
  if (usesWebhook(spec))
    return mapSchemas(spec, (schema, { name }) => (name === view?.version ? widen(schema, view.old) : schema));
  // A version may lack a whole parent. Taken from the bridge, it would bring along what the next run removes.
  const stored = widen(schemaOf(storageVersion(spec)), view?.old);
  return mapSchemas(spec, (schema, { storage }) => (storage ? stored : widen(schema, stored)));
}
