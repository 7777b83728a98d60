import fc from "fast-check";
import type { Schema } from "../../hooks/src/model/crd.js";
import type { Json } from "../../hooks/src/model/json.js";
import { coerce } from "../../hooks/src/schema/coerce.js";
import { normaliseSchema } from "../../hooks/src/schema/normalise.js";
import { compileChecker } from "../../hooks/src/schema/validate/checker.js";

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const NAMES = ["a", "b", "c"];
const rarely = <T>(value: fc.Arbitrary<T>) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, value);
const sometimes = <T>(...values: T[]) => rarely(fc.constantFrom(...values));
const rules = (...texts: string[]) => sometimes(...texts.map((rule) => [{ rule }]));
const node = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(fields, { noNullPrototype: true }) as fc.Arbitrary<Schema>;

const integer = node({
  type: fc.constant("integer"),
  minimum: sometimes(0, 1),
  maximum: sometimes(3, 5),
  enum: sometimes([1, 2], [2, 3]),
  default: sometimes(2),
  nullable: sometimes(true),
  "x-kubernetes-validations": rules("self != 4", "self < 9"),
});
const text = node({
  type: fc.constant("string"),
  maxLength: fc.constantFrom(2, 8),
  minLength: sometimes(1),
  pattern: sometimes("^x", "^[xy]+$"),
  default: sometimes("x", "xx"),
});

/** Few names and few values, so that two schemas often meet on a field and differ there. */
function schema(depth: number): fc.Arbitrary<Schema> {
  const leaves = fc.oneof(
    integer,
    integer,
    text,
    text,
    fc.constantFrom<Schema>({ [PRESERVE]: true }, { "x-kubernetes-int-or-string": true }),
  );
  if (depth === 0) return leaves;
  const keyed = fc.tuple(fc.constantFrom("a", "b"), fields(0)).map(([key, item]): Schema => {
    const properties = { ...item.properties, [key]: { type: "string", maxLength: 8 } };
    const items = { type: "object", properties, required: [key] };
    return { type: "array", maxItems: 4, items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] };
  });
  return fc.oneof(
    { weight: 2, arbitrary: leaves },
    { weight: 4, arbitrary: fields(depth - 1) },
    node({
      type: fc.constant("array"),
      items: schema(depth - 1),
      maxItems: fc.constantFrom(2, 4),
      minItems: sometimes(1),
    }),
    node({
      type: fc.constant("object"),
      additionalProperties: schema(depth - 1),
      maxProperties: fc.constantFrom(2, 4),
    }),
    keyed,
  );
}

function fields(depth: number): fc.Arbitrary<Schema> {
  const properties = fc.dictionary(fc.constantFrom(...NAMES), schema(depth), { minKeys: 1, noNullPrototype: true });
  return fc
    .tuple(properties, fc.subarray(NAMES, { maxLength: 1 }), sometimes(true), fc.boolean())
    .map(([properties, required, open, ruled]) => ({
      type: "object",
      properties,
      required: required.filter((name) => name in properties),
      [PRESERVE]: open,
      "x-kubernetes-validations":
        ruled && properties.a?.type === "integer" ? [{ rule: "!has(self.a) || self.a != 3" }] : undefined,
    }));
}

export const rootSchema = fields(2).map((spec) => normaliseSchema({ type: "object", properties: { spec } }));

/** A value in the shape of a schema. It may still break a bound. */
function shaped(at: Schema): fc.Arbitrary<Json> {
  if (at.items) return fc.array(shaped(at.items), { maxLength: 2 });
  if (at.type === "integer")
    return fc.oneof(fc.integer({ min: 0, max: 5 }), fc.constantFrom(2, at.nullable ? null : 2));
  if (at.type === "string") return fc.constantFrom("", "x", "xx", "xy", "yyy");
  if (at.type === undefined) return fc.constantFrom<Json>(7, "z", ...(at[PRESERVE] ? [{ c: [1] }, [true]] : []));
  const member = (name: string) =>
    at.properties?.[name] ?? at.additionalProperties ?? (at[PRESERVE] ? { [PRESERVE]: true } : undefined);
  const members = NAMES.flatMap((name) => (member(name) ? [[name, shaped(member(name) as Schema)]] : []));
  return fc.record(Object.fromEntries(members), {
    requiredKeys: at.required ?? [],
    noNullPrototype: true,
  }) as fc.Arbitrary<Json>;
}

export const objectFor = (root: Schema) => shaped(root.properties!.spec!).map((spec) => ({ spec }));

export function accepts(root: Schema, object: { spec: Json }): boolean {
  const coerced = coerce(object, root);
  return coerced.pruned.length === 0 && compileChecker(root)(coerced.object, "new").violations.length === 0;
}
