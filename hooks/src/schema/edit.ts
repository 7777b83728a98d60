import type { CrdSpec, CrdVersion, Schema } from "../model/crd.js";
import { own } from "../model/json.js";
import { EACH, type Pattern } from "../model/path.js";
import { childOf, childrenOf } from "./walk.js";

/** A copy of the node with one child replaced or, for a field, added. */
export function withChild(node: Schema, segment: Pattern[number], child: Schema): Schema {
  if (typeof segment !== "string" && node.items) return { ...node, items: child };
  const isMapValue = typeof node.additionalProperties === "object";
  if (typeof segment !== "string" || (isMapValue && !own(node.properties, segment))) {
    return { ...node, additionalProperties: child };
  }
  return { ...node, properties: { ...node.properties, [segment]: child } };
}

/** A copy of the schema with every node changed, children first. */
export function mapNodes(schema: Schema, change: (node: Schema) => Schema): Schema {
  const node = { ...schema };
  const children = childrenOf(schema).map(([segment, child]) => [segment, mapNodes(child, change)] as const);
  const fields = children.filter(([segment]) => segment !== EACH);
  if (fields.length > 0) node.properties = Object.fromEntries(fields);
  const each = children.find(([segment]) => segment === EACH);
  return change(each ? withChild(node, EACH, each[1]) : node);
}

export function withoutCel(schema: Schema): Schema {
  return mapNodes(schema, ({ "x-kubernetes-validations": _rules, ...node }) => node);
}

export function withoutProse(schema: Schema): Schema {
  return mapNodes(schema, ({ description: _description, example: _example, ...node }) => node);
}

/** A copy of the schema with the node at a path changed, if it has one. */
export function withNode(schema: Schema, [segment, ...rest]: Pattern, change: (node: Schema) => Schema): Schema {
  if (segment === undefined) return change(schema);
  const child = childOf(schema, segment);
  return child ? withChild(schema, segment, withNode(child, rest, change)) : schema;
}

/** A copy of the schema without one field, and without the parents that held nothing else. */
export function withoutField(schema: Schema, [segment, ...rest]: Pattern): Schema {
  const child = segment === undefined ? undefined : childOf(schema, segment);
  if (segment === undefined || child === undefined) return schema;
  const left = rest.length > 0 ? withoutField(child, rest) : undefined;
  const isEmptied = left === undefined || (left.properties !== undefined && Object.keys(left.properties).length === 0);
  if (!isEmptied || typeof segment !== "string") return left ? withChild(schema, segment, left) : schema;
  const properties = Object.entries(schema.properties ?? {}).filter(([name]) => name !== segment);
  return schema.properties ? { ...schema, properties: Object.fromEntries(properties) } : schema;
}

export function mapSchemas(spec: CrdSpec, change: (schema: Schema, version: CrdVersion) => Schema): CrdSpec {
  const versions = spec.versions.map((version) => {
    const schema = version.schema?.openAPIV3Schema;
    return schema ? { ...version, schema: { openAPIV3Schema: change(schema, version) } } : version;
  });
  return { ...spec, versions };
}
