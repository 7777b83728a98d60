import { checkFit } from "../migration/fit.js";
import { schemaOf, versionNamed, type Schema } from "../model/crd.js";
import { isObject, type Json } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import type { Release, ShippedCrd } from "../model/release.js";
import { normaliseSpec } from "../schema/normalise.js";
import { childOf, PRESERVE } from "../schema/walk.js";

/** A loaded release in the form that the cluster would hold it. Throws on a migration that fits no schema. */
export function prepareRelease(release: Release): Release {
  const crds = release.crds.map((shipped) => ({
    ...shipped,
    crd: { ...shipped.crd, spec: normaliseSpec(shipped.crd.spec) },
  }));
  for (const { crd } of crds)
    checkFit(
      release.migrations.filter((migration) => migration.crd === crd.metadata.name),
      crd,
    );
  const resources = release.resources?.map(({ object, location }) => {
    return { object: withoutNulls(object, schemaFor(object, crds)) as KubeObject, location };
  });
  return { ...release, crds, resources };
}

function schemaFor({ apiVersion, kind }: KubeObject, crds: readonly ShippedCrd[]): Schema | undefined {
  const { group, version } = splitApiVersion(apiVersion);
  const spec = crds.find(({ crd }) => crd.spec.group === group && crd.spec.names.kind === kind)?.crd.spec;
  const served = spec && versionNamed(spec, version);
  return served && schemaOf(served);
}

/** A template with nothing under a key renders a null. A create takes that for absent, but an apply is refused. */
export function withoutNulls(value: Json | undefined, schema: Schema | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, schema?.items) ?? null);
  if (!isObject(value)) return value;
  const members = Object.entries(value).flatMap(([key, member]) => {
    const child = childOf(schema, key);
    if (child === undefined && schema?.[PRESERVE] && key !== "metadata") return [[key, member] as const];
    return member === null && !child?.nullable ? [] : [[key, withoutNulls(member, child)] as const];
  });
  return Object.fromEntries(members);
}
