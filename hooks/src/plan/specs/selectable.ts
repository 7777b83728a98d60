import { schemaOf, storageVersion, type CrdSpec, type CrdVersion } from "../../model/crd.js";
import { equal } from "../../model/json.js";
import { mergeSchemas } from "../../schema/merge.js";
import { withoutZeros } from "../../schema/normalise.js";
import { nodeAt } from "../../schema/walk.js";

const MOST_FIELDS = 8;
const SELECTABLE_TYPES = ["string", "integer", "boolean"];

/**
 * A merged spec with `selectableFields` that the API server takes. It moves whatever all versions have in common to the
 * top of the spec, and then wants the fields and their schema in one place: so the versions must agree in both, or in
 * neither.
 */
export function withSoundSelectableFields(spec: CrdSpec): CrdSpec {
  if (!spec.versions.some(({ selectableFields }) => selectableFields)) return spec;
  const versions = spec.versions.map((version) => selecting(version, version.selectableFields));
  const agreeIn = (key: "schema" | "selectableFields"): boolean =>
    versions.every((version) => equal(version[key], versions[0]?.[key]));
  const all = versions.flatMap(({ selectableFields = [] }) => selectableFields);
  if (all.length === 0 || agreeIn("schema") === agreeIn("selectableFields")) return { ...spec, versions };
  if (agreeIn("schema")) return { ...spec, versions: versions.map((version) => selecting(version, all)) };

  const unserved = versions.find(({ served }) => !served);
  if (unserved) return { ...spec, versions: versions.with(versions.indexOf(unserved), selecting(unserved, [])) };
  const openAPIV3Schema = versions.map(schemaOf).reduce(mergeSchemas, schemaOf(storageVersion(spec)));
  return { ...spec, versions: versions.map((version) => selecting({ ...version, schema: { openAPIV3Schema } }, all)) };
}

/** A retyped field has no type in a bridge, and so can't be selected by. */
function selecting(version: CrdVersion, fields: CrdVersion["selectableFields"] = []): CrdVersion {
  const selectableFields = [...new Set(fields.map(({ jsonPath }) => jsonPath))]
    .filter((path) => SELECTABLE_TYPES.includes(nodeAt(schemaOf(version), path.split(".").slice(1))?.type ?? ""))
    .slice(0, MOST_FIELDS)
    .map((jsonPath) => ({ jsonPath }));
  return withoutZeros({ ...version, selectableFields });
}
