import type { Schema } from "../../../../hooks/src/model/crd.js";
import { clone, isObject, type Json, type JsonObject } from "../../../../hooks/src/model/json.js";
import { childOf } from "../../../../hooks/src/schema/walk.js";

export class Random {
  constructor(private state: number) {}

  below(limit: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)];
  }
}

const TEXTS = [
  "",
  "a",
  "A_b",
  "*.example.com",
  "/a//b",
  "/",
  "10.0.0.1",
  "5m",
  "1h30m",
  "50%",
  "1Gi",
  "é😀",
  "a b",
  "a\n",
];
const NUMBERS = [0, 1, -1, 80, 301, 65536, 2 ** 31, 9007199254740993n];
const ANYTHING: Json[] = [null, true, 1.5, 7, "text", [], {}, [null], ["a"], { unknown: 1 }];

/** A value that is near what the schema asks for: often inside, often just outside. */
function sample(node: Schema, random: Random, depth = 0): Json {
  if (node.enum && random.below(8) > 0) return random.pick(node.enum);
  if (node["x-kubernetes-int-or-string"]) return random.pick([...TEXTS, ...NUMBERS]);
  switch (node.type) {
    case "string":
      return random.pick([...TEXTS, "a", "abc", ...[0, 1].map((n) => "a".repeat(Number(node.maxLength ?? 3) + n))]);
    case "integer":
    case "number":
      return random.pick([
        ...NUMBERS,
        ...[node.minimum ?? 1, node.maximum ?? 1].flatMap((n) => [-1, 0, 1].map((d) => Number(n) + d)),
      ]);
    case "boolean":
      return random.below(2) === 0;
    case "array":
      return Array.from({ length: random.below(3) }, () => sample(node.items ?? {}, random, depth + 1));
    default: {
      if (isObject(node.additionalProperties)) return { key: sample(node.additionalProperties, random, depth + 1) };
      const fields = Object.entries(node.properties ?? {});
      const chosen = fields.filter(
        ([key]) => node.required?.includes(key) || (depth < 2 && random.below(fields.length) < 1),
      );
      return Object.fromEntries(chosen.map(([key, child]) => [key, sample(child, random, depth + 1)]));
    }
  }
}

/** A copy with one value under `spec` replaced, removed, repeated or added. */
export function mutate(object: JsonObject, schema: Schema, random: Random): JsonObject {
  const copy = clone(object);
  const containers: [Json[] | JsonObject, Schema][] = [];
  const collect = (value: Json | undefined, node: Schema | undefined) => {
    if (typeof value !== "object" || value === null || !node) return;
    containers.push([value, node]);
    for (const [key, member] of Object.entries(value)) collect(member, childOf(node, Array.isArray(value) ? 0 : key));
  };
  collect((copy.spec ??= {}), childOf(schema, "spec"));
  const [container, node] = random.pick(containers);
  const present = Object.keys(container);
  const choice = random.below(10);
  if (Array.isArray(container)) {
    if (choice < 4 && present.length > 0) container.push(clone(random.pick(container)));
    else if (choice < 6) container.pop();
    else container.push(choice < 9 ? sample(node.items ?? {}, random) : clone(random.pick(ANYTHING)));
    return copy;
  }
  const key = random.pick(choice < 6 && present.length > 0 ? present : Object.keys(node.properties ?? { key: {} }));
  if (choice < 2) delete container[key];
  else container[key] = choice === 2 ? clone(random.pick(ANYTHING)) : sample(childOf(node, key) ?? {}, random);
  return copy;
}
