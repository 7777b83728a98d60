import { isMove, type Step } from "../../migration/step.js";
import {
  NO_CONVERSION,
  schemaOf,
  storageVersion,
  storedVersions,
  versionNamed,
  type CrdSpec,
  type CrdVersion,
  type Schema,
} from "../../model/crd.js";
import { overlaps, type Pattern } from "../../model/path.js";
import { mapSchemas, withNode } from "../../schema/edit.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { misfits } from "../../schema/misfits.js";
import { withoutZeros } from "../../schema/normalise.js";
import { retain } from "../../schema/retain.js";
import { nodeAt } from "../../schema/walk.js";
import { bridgeOf, withRoomFor, withServed, withSharedFields, withStatusOf, withStorage } from "./bridge.js";
import { endsWithWebhook } from "../assess/conversion-state.js";
import type { CrdUpgrade } from "../assess/types.js";

/** Rule 3: the shipped spec, plus the fields and versions that are in use. */
export function finalSpec(upgrade: CrdUpgrade, fields: readonly Pattern[], versions: readonly string[]): CrdSpec {
  const shipped = upgrade.wanted;
  if (fields.length === 0 && versions.length === 0) return shipped;
  const union = withStorage(bridgeAfterRollout(upgrade), storageVersion(shipped).name);
  const isConverted = endsWithWebhook(upgrade.conversion);
  const base = withFields(upgrade, fields);
  const listed = union.versions.flatMap((version) => {
    if (versions.includes(version.name)) return [isConverted ? version : inNewTypes(version, base, upgrade)];
    const served = versionNamed(shipped, version.name)?.served;
    return served === undefined ? [] : [{ ...(versionNamed(base, version.name) ?? version), served }];
  });
  const conversion = isConverted || listed.length === 1 ? shipped.conversion : NO_CONVERSION;
  const spec = { ...shipped, versions: listed, conversion };
  return versions.length > 0 && !isConverted ? withSharedFields(spec) : spec;
}

/** A field that has changed in place can't hold both shapes, so an old version takes only what the operator can read. */
function inNewTypes(version: CrdVersion, final: CrdSpec, { view }: CrdUpgrade): CrdVersion {
  const [own, stored] = [schemaOf(version), schemaOf(storageVersion(final))];
  const targets = (view?.migrator?.stages ?? []).flatMap(({ slots }) => slots.map(({ target }) => target));
  const retyped = fieldsOnlyIn(stored, own, true).concat(
    fieldsOnlyIn(own, stored, true).filter((path) => nodeAt(stored, path)),
  );
  const openAPIV3Schema = [...targets, ...retyped].reduce(
    (schema, path) => withNode(schema, path, (node) => withDefaultOf(nodeAt(stored, path) ?? node, node)),
    own,
  );
  return { ...version, schema: { openAPIV3Schema } };
}

/** The API server rejects a CRD with a default that its own field doesn't take. */
function withDefaultOf(node: Schema, { default: value }: Schema): Schema {
  return value !== undefined && misfits(value, node).length > 0 ? node : withoutZeros({ ...node, default: value });
}

/** The bridge with the shipped conversion. It serves what that can convert to, and nothing else. */
export function convertedBridge({ bridge, wanted, live, view, conversion }: CrdUpgrade): CrdSpec {
  const isEnding = conversion.kind === "ending";
  if (conversion.kind === "none") return bridge;
  const converted = withServed(
    { ...bridge, conversion: isEnding ? NO_CONVERSION : wanted.conversion },
    ({ name, served }) =>
      (served && !conversion.unconvertible.includes(name)) || versionNamed(wanted, name)?.served === true,
  );
  return isEnding ? bridgeOf(converted, wanted, storedVersions(live), view?.migrator?.steps ?? []) : converted;
}

/** The bridge, with all that had to wait for the old operator to go. */
export function bridgeAfterRollout(upgrade: CrdUpgrade): CrdSpec {
  return withStatusOf(convertedBridge(upgrade), upgrade.wanted, true);
}

function withFields({ wanted: spec, view, conversion }: CrdUpgrade, fields: readonly Pattern[]): CrdSpec {
  const open = [...fields];
  // Whoever still sends the source of a move sends nothing at its target, which then can't be required.
  const moves: Step[] = [];
  for (const move of (view?.migrator?.steps ?? []).filter(isMove)) {
    if (!open.some((path) => overlaps(path, move.path))) continue;
    moves.push(move);
    open.push(move.target);
  }
  const widen = (schema: Schema, source: Schema | undefined): Schema => {
    const wider = fields.reduce((node, path) => retain(node, source, path), schema);
    return withRoomFor(wider, moves);
  };
  if (endsWithWebhook(conversion))
    return mapSchemas(spec, (schema, { name }) => (name === view?.version ? widen(schema, view.old) : schema));
  // A version may lack a whole parent. Taken from the bridge, it would bring along what the next run removes.
  const stored = widen(schemaOf(storageVersion(spec)), view?.old);
  return mapSchemas(spec, (schema, { storage }) => (storage ? stored : widen(schema, stored)));
}
