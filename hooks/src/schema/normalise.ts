import { versionNamed, type Conversion, type CrdSpec, type CrdVersion, type Schema } from "../model/crd.js";
import { canonical, digestOfCanonical, equal, own, setOwn } from "../model/json.js";
import { mapValues } from "./walk.js";

/** Keys whose zero value means something. The API server drops every other false, empty or null. */
const ZERO_MATTERS = new Set(["default", "example", "additionalProperties", "served", "storage"]);
const UNIONS = ["allOf", "anyOf", "oneOf"] as const;
const FLOATS = ["minimum", "maximum", "multipleOf"] as const;

/**
 * A spec as the API server would hand it back, so that shipped and live ones can be compared. Where it is the same as the
 * normalised spec `like`, it shares that one's nodes: they take no more memory, and compare at once.
 */
export function normaliseSpec(spec: CrdSpec, like?: CrdSpec): CrdSpec {
  if (normalised.has(spec)) return spec;
  if (like && equal(spec, like)) return like;
  const { kind, singular, listKind } = spec.names;
  const result = withoutZeros({
    ...spec,
    names: withoutZeros({
      ...spec.names,
      singular: singular || kind.toLowerCase(),
      listKind: listKind || `${kind}List`,
    }),
    versions: spec.versions.map((version) =>
      normaliseVersion(version, like && (versionNamed(like, version.name) ?? like.versions[0])),
    ),
    conversion: normaliseConversion(spec.conversion),
  });
  if (like && equal(result, like)) return like;
  normalised.add(result);
  return result;
}
const normalised = new WeakSet<CrdSpec>();

/** Of a normalised spec. It leaves out the CA bundle, which injectors change at any time. */
export function specDigest(spec: CrdSpec): string {
  return measured(spec).digest;
}

/** As JSON. */
export function specBytes(spec: CrdSpec): number {
  return measured(spec).bytes + (caBundleOf(spec)?.length ?? 0);
}

function measured(spec: CrdSpec): Measures {
  let known = measures.get(spec);
  if (known === undefined) {
    const json = Buffer.from(canonical(withCaBundle(spec, undefined)));
    measures.set(spec, (known = { digest: digestOfCanonical(json), bytes: json.length }));
  }
  return known;
}
type Measures = { digest: string; bytes: number };
const measures = new WeakMap<CrdSpec, Measures>();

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

function normaliseVersion(version: CrdVersion, like: CrdVersion | undefined): CrdVersion {
  const schema = version.schema?.openAPIV3Schema;
  return withoutZeros({
    ...version,
    served: version.served === true,
    storage: version.storage === true,
    schema: schema && { openAPIV3Schema: normaliseLike(schema, like?.schema?.openAPIV3Schema) },
    subresources: version.subresources && withoutZeros(version.subresources),
    additionalPrinterColumns: version.additionalPrinterColumns?.map((column) =>
      withoutZeros({ ...column, priority: column.priority || undefined }),
    ),
  });
}

export function normaliseSchema(schema: Schema): Schema {
  return normaliseLike(schema, undefined);
}

function normaliseLike(schema: Schema, like: Schema | undefined): Schema {
  const node = withoutZeros(schema);
  for (const key of FLOATS) if (typeof node[key] === "bigint") node[key] = Number(node[key]);
  for (const key of UNIONS) if (node[key]) node[key] = node[key].map(normaliseSchema);
  if (node.items) node.items = normaliseLike(node.items, like?.items);
  if (node.not) node.not = normaliseSchema(node.not);
  if (typeof node.additionalProperties === "object") {
    node.additionalProperties = normaliseLike(node.additionalProperties, like && mapValues(like));
  }
  if (node["x-kubernetes-validations"]) {
    node["x-kubernetes-validations"] = node["x-kubernetes-validations"].map(withoutZeros);
  }
  if (node.properties) {
    const fields: Record<string, Schema> = {};
    const names = Object.keys(node.properties);
    for (const name of names)
      setOwn(fields, name, normaliseLike(node.properties[name] ?? {}, own(like?.properties, name)));
    if (names.length > 0) node.properties = fields;
    else delete node.properties;
  }
  if (like && equal(node, like)) return like;
  if (node.description === like?.description && like?.description) node.description = like.description;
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
