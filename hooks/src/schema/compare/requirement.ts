import type { Schema } from "../../model/crd.js";
import { stringifyJson } from "../../model/json.js";
import type { Change } from "./change.js";

const BOUNDS = {
  minimum: "self >=",
  maximum: "self <=",
  minLength: "size(self) >=",
  maxLength: "size(self) <=",
  minItems: "size(self) >=",
  maxItems: "size(self) <=",
  minProperties: "size(self) >=",
  maxProperties: "size(self) <=",
};

/** In CEL, what a change asks of the value at its path, whose new schema is `node`. Undefined where CEL can't say it. */
export function requirementOf({ code, message, rules }: Change, node: Schema = {}): string | undefined {
  if (code === "cel-changed") return rules?.after.rule;
  if (code === "enum-changed") return `self in [${node.enum?.map((value) => stringifyJson(value)).join(", ")}]`;
  if (code === "pattern-changed") return `self.matches(${stringifyJson(node.pattern)})`;
  if (code !== "bounds-changed") return undefined;
  const keyword = (Object.keys(BOUNDS) as (keyof typeof BOUNDS)[]).find((name) => message.startsWith(name));
  const isExclusive = keyword === "minimum" ? node.exclusiveMinimum : keyword === "maximum" && node.exclusiveMaximum;
  return keyword && `${BOUNDS[keyword].replace("=", isExclusive ? "" : "=")} ${node[keyword]}`;
}
