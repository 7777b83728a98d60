import { sample, stringMatching } from "fast-check";
import type { Schema } from "../model/crd.js";
import { isNumeric, own, type Json } from "../model/json.js";
import type { Literal } from "../schema/compare/proof/syntax.js";
import type { Random } from "./random.js";

/** Text of the kinds that expressions parse, split or trip over. */
const WORDS = [
  "",
  "a",
  "b",
  "c",
  "1",
  "42",
  "true",
  "10s",
  "1Gi",
  "a/b",
  "a:1",
  "a-b",
  "a.example.com",
  "A b",
  "a: 1",
  "é",
];
/** None is near the end of its type: any arithmetic would overflow there, and no real object has such a value. */
const NUMBERS = [0, 1, 1, 2, 3, 7, 10, 59, 100, 1_500, 86_400, -1];
const LONGEST_TEXT = 10_000;
const UUID = (version: number): string[] => [`123e4567-e89b-${version}2d3-a456-426614174000`];
const FORMATTED: Record<string, string[]> = {
  datetime: ["2024-02-29T12:00:00Z", "1999-12-31T23:59:59Z"],
  date: ["2024-02-29"],
  duration: ["10s", "1h30m", "500ms"],
  byte: ["YQ==", "YWJj"],
  uri: ["https://example.com/a"],
  email: ["a@example.com"],
  ipv4: ["192.0.2.1"],
  ipv6: ["2001:db8::1"],
  cidr: ["192.0.2.0/24"],
  mac: ["00:00:5e:00:53:01"],
  uuid: UUID(4),
  uuid3: UUID(3),
  uuid4: UUID(4),
  uuid5: UUID(5),
  bsonobjectid: ["0123456789abcdef01234567"],
  hexcolor: ["#aabbcc"],
  rgbcolor: ["rgb(1,2,3)"],
  isbn: ["0000000000"],
  isbn10: ["0000000000"],
  isbn13: ["0000000000000"],
  creditcard: ["4111111111111111"],
  ssn: ["000-00-0000"],
};

/** What steers one scalar. */
export interface Draw {
  random: Random;
  /** The values that steps and rules name, and the limits of the new schema. */
  literals: readonly Literal[];
  /** With only a few words in an object, the fields that refer to each other come to agree. */
  vocabulary?: readonly string[];
}

/** A likely value for a node. It may still break one of the node's rules. */
export function drawScalar(node: Schema, draw: Draw): Json {
  const { random, literals } = draw;
  if (node.enum?.length) {
    const named = node.enum.filter((value) => literals.includes(value as Literal));
    return random.pick(named.length > 0 && random.chance(0.3) ? named : node.enum);
  }
  const open = node["x-kubernetes-int-or-string"]
    ? ["integer", "string"]
    : ["string", "string", "string", "integer", "boolean"];
  const type = node.type ?? random.pick(open);
  if (type === "boolean") return random.chance(0.5);
  return type === "string" ? drawText(node, draw) : drawNumber(node, type === "integer", draw);
}

function drawNumber({ minimum, maximum, multipleOf }: Schema, isWhole: boolean, { random, literals }: Draw): number {
  const marks = [minimum, maximum, ...literals].filter(isNumeric).map(Number).filter(Number.isSafeInteger);
  const [least, most] = [Number(minimum ?? -Infinity), Number(maximum ?? Infinity)];
  let value = marks.length > 0 && random.chance(0.5) ? random.pick(marks) + random.below(3) - 1 : random.pick(NUMBERS);
  if (!isWhole && random.chance(0.4)) value += random.pick([0.5, 0.25]);
  if (value < least || value > most) value = value < least ? least + random.below(3) : most - random.below(3);
  const factor = Number(multipleOf ?? (isWhole ? 1 : 0));
  return factor > 0 ? Math.round(value / factor) * factor + 0 : value;
}

function drawText(
  { format = "", pattern, minLength, maxLength }: Schema,
  { random, literals, vocabulary }: Draw,
): string {
  const formatted = own(FORMATTED, format.replaceAll("-", ""));
  if (formatted) return random.pick(formatted);
  if (vocabulary && random.chance(0.9)) return random.pick(vocabulary);
  const marks = [...literals, ...[minLength, maxLength].filter(isNumeric).map(Number)];
  const mark = marks.length > 0 && random.chance(0.5) ? random.pick(marks) : undefined;
  if (typeof mark === "number" && mark > 0 && mark < LONGEST_TEXT) return "a".repeat(mark + random.below(2));
  if (typeof mark !== "string") return random.pick(pattern && random.chance(0.7) ? matching(pattern) : WORDS);
  // A literal may be the whole value, a pattern for it, or what an expression looks for in it.
  if (/^\^|\$$|[\])][+*?{]/.test(mark) && random.chance(0.8)) return random.pick(matching(mark));
  return random.chance(0.6) ? mark : random.pick(["", "a", "1"]) + mark + random.pick(["", "b", "2"]);
}

const samples = new Map<string, string[]>();

/** Go's patterns are nearly JavaScript's. For one that is not, plain words may do. */
function matching(pattern: string): string[] {
  let found = samples.get(pattern);
  if (found === undefined) {
    try {
      const regex = new RegExp(pattern.replace(/\(\?[ims]+\)/g, "").replaceAll("(?P<", "(?<"));
      found = sample(stringMatching(regex, { size: "xsmall" }), { seed: 1, numRuns: 40 });
    } catch {
      found = WORDS;
    }
    samples.set(pattern, found);
  }
  return found;
}
