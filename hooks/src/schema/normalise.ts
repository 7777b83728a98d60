import type { Conversion, CrdSpec, CrdVersion, Schema } from "../model/crd.js";
import { digest } from "../model/json.js";

/** Keys whose zero value means something. The API server drops every other false, empty or null. */
const ZERO_MATTERS = new Set(["default", "example", "additionalProperties", "served", "storage"]);
const FLOATS = ["minimum", "maximum", "multipleOf"] as const;

/** A spec as the API server would hand it back, so that shipped and live ones can be compared. */
export function normaliseSpec(spec: CrdSpec): CrdSpec {
  if (normalised.has(spec)) return spec;
  const { kind, singular, listKind } = spec.names;
  const result = withoutZeros({
    ...spec,
    names: withoutZeros({
      ...spec.names,
      singular: singular || kind.toLowerCase(),
      listKind: listKind || `${kind}List`,
    }),
    versions: spec.versions.map(normaliseVersion),
    conversion: normaliseConversion(spec.conversion),
  });
  normalised.add(result);
  return result;
}
const normalised = new WeakSet<CrdSpec>();

/** Of a normalised spec. It leaves out the CA bundle, which injectors change at any time. */
export function specDigest(spec: CrdSpec): string {
  let known = digests.get(spec);
  if (known === undefined) digests.set(spec, (known = digest(withCaBundle(spec, undefined))));
  return known;
}
const digests = new WeakMap<CrdSpec, string>();

export function caBundleOf(spec: CrdSpec | undefined): string | undefined {
  return spec?.conversion?.webhook?.clientConfig?.caBundle;
}

export function withCaBundle(spec: CrdSpec, caBundle: string | undefined): CrdSpec {
  const webhook = spec.conversion?.webhook;
  if (!spec.conversion || !webhook?.clientConfig) return spec;
  const clientConfig = { ...webhook.clientConfig, caBundle };
  return { ...spec, conversion: { ...spec.conversion, webhook: { ...webhook, clientConfig } } };
}

function normaliseConversion(conversion: Conversion | undefined): Conversion {
  const strategy = conversion?.strategy || "None";
  const webhook = conversion?.webhook;
  const service = webhook?.clientConfig?.service;
  if (!webhook) return { strategy };
  if (!service) return { strategy, webhook };
  const clientConfig = { ...webhook.clientConfig, service: { ...service, port: service.port ?? 443 } };
  return { strategy, webhook: { ...webhook, clientConfig } };
}

function normaliseVersion(version: CrdVersion): CrdVersion {
  const schema = version.schema?.openAPIV3Schema;
  return withoutZeros({
    ...version,
    served: version.served === true,
    storage: version.storage === true,
    schema: schema && { openAPIV3Schema: normaliseSchema(schema) },
    subresources: version.subresources && withoutZeros(version.subresources),
    additionalPrinterColumns: version.additionalPrinterColumns?.map((column) =>
      withoutZeros({ ...column, priority: column.priority || undefined }),
    ),
  });
}

export function normaliseSchema(schema: Schema): Schema {
  const node = withoutZeros(schema);
  for (const key of FLOATS) if (typeof node[key] === "bigint") node[key] = Number(node[key]);
  for (const key of ["allOf", "anyOf", "oneOf"] as const) if (node[key]) node[key] = node[key].map(normaliseSchema);
  for (const key of ["items", "not"] as const) if (node[key]) node[key] = normaliseSchema(node[key]);
  if (typeof node.additionalProperties === "object") {
    node.additionalProperties = normaliseSchema(node.additionalProperties);
  }
  if (node["x-kubernetes-validations"]) {
    node["x-kubernetes-validations"] = node["x-kubernetes-validations"].map(withoutZeros);
  }
  const fields = Object.entries(node.properties ?? {});
  if (fields.length === 0) delete node.properties;
  else node.properties = Object.fromEntries(fields.map(([name, child]) => [name, normaliseSchema(child ?? {})]));
  return node;
}

export function withoutZeros<T extends object>(value: T): T {
  const kept: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const member = (value as Record<string, unknown>)[key];
    if (member === undefined || member === null || key === "__proto__") continue;
    const zero = member === false || member === "" || (Array.isArray(member) && member.length === 0);
    if (!zero || ZERO_MATTERS.has(key)) kept[key] = member;
  }
  return kept as T;
}
