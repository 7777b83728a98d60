import type { Schema } from "../../model/crd.js";
import { own } from "../../model/json.js";
import type { Pattern } from "../../model/path.js";
import { isPlainlySame } from "../shape.js";
import { childOf, childrenOf, mapValues } from "../walk.js";
import type { Change, Pair, SchemaRule } from "./change.js";
import { unknownChanges } from "./pairs.js";
import { bounds } from "./rules/bounds.js";
import { cel } from "./rules/cel.js";
import { defaultValue } from "./rules/default.js";
import { embeddedResource } from "./rules/embedded-resource.js";
import { enumeration } from "./rules/enum.js";
import { fields } from "./rules/fields.js";
import { format } from "./rules/format.js";
import { listType } from "./rules/list-type.js";
import { mapType } from "./rules/map-type.js";
import { nullable } from "./rules/nullable.js";
import { pattern } from "./rules/pattern.js";
import { required } from "./rules/required.js";
import { keepsType, type } from "./rules/type.js";
import { unions } from "./rules/unions.js";
import { unknownFields } from "./rules/unknown-fields.js";

const RULES: SchemaRule[] = [
  type,
  fields,
  unknownFields,
  embeddedResource,
  required,
  enumeration,
  bounds,
  pattern,
  format,
  nullable,
  defaultValue,
  listType,
  mapType,
  unions,
  cel,
];
const PROSE = ["description", "title", "example", "externalDocs"];
const KNOWN = new Set([...PROSE, ...RULES.flatMap(({ keywords }) => keywords)]);

export function compareSchemas(nodes: Pair<Schema>, at: Pattern = []): Change[] {
  if (isPlainlySame(nodes.before, nodes.after)) return [];
  const place = (change: Change): Change => ({ ...change, path: [...at, ...(change.path ?? [])] });
  if (!keepsType(nodes)) return type.compare(nodes).map(place);
  const here = [...RULES.flatMap((rule) => rule.compare(nodes)), ...unknownChanges(nodes, KNOWN)];
  const below = childPairs(nodes).flatMap(([segment, children]) => compareSchemas(children, [...at, segment]));
  return [...here.map(place), ...below];
}

/** A field may also turn into an entry of a map, or the reverse. */
function childPairs({ before, after }: Pair<Schema>): [Pattern[number], Pair<Schema>][] {
  const declared = Object.keys(after.properties ?? {}).filter(
    (name) => mapValues(before) && !own(before.properties, name),
  );
  const segments: Pattern[number][] = [...childrenOf(before).map(([segment]) => segment), ...declared];
  return segments.flatMap((segment) => {
    const [was, is] = [childOf(before, segment), childOf(after, segment)];
    return was && is ? [[segment, { before: was, after: is }]] : [];
  });
}
