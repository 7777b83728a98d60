import { pathsRead, withOrigins, type LocatedStep } from "../authoring/steps.js";
import { destination, type Step } from "../migration/step.js";
import type { Schema } from "../model/crd.js";
import { isNumeric, isObject } from "../model/json.js";
import { actionOf } from "../model/migration.js";
import { formatPath, overlaps, type Pattern } from "../model/path.js";
import { compareAfterMigrations } from "../schema/compare/migrated.js";
import { literalsIn, type Literal } from "../schema/compare/proof/syntax.js";
import { hasPlace, nodeAt, walk } from "../schema/walk.js";
import type { Aim } from "./generate.js";
import type { Upgrade } from "./upgrade.js";

/** What objects are made for: to reach a step, or to meet a change in the schema. */
export interface Goal {
  step?: LocatedStep;
  aims: Aim[];
  /** What the step reads beside its own field. An object may need that to get past a `refuse`. */
  neighbours?: Aim[];
}

const LIMITS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"] as const;

export function goalsOf({ old, target, steps }: Upgrade): Goal[] {
  const aimsAt = (path: Pattern, earlier: readonly Step[], chance: number, literals: Literal[]): Aim[] =>
    withOrigins(path, earlier).flatMap((origin) => {
      // Where the old schema lacks a field, the step needs the nearest parent that it has.
      const known = origin.filter((_, depth) => hasPlace(old, origin.slice(0, depth + 1)));
      return known.length > 0 ? [{ path: known, chance, literals }] : [];
    });
  const ofSteps = steps.flatMap((step, i): Goal[] => {
    if (!step.creates && !withOrigins(step.path, steps.slice(0, i)).some((path) => hasPlace(old, path))) return [];
    const [earlier, home] = [steps.slice(0, i), step.target && destination(step.target, steps.slice(i + 1))];
    const { values } = actionOf(step.written)[1];
    const literals = [
      ...[step.when, step.value].flatMap((expression) => (expression ? literalsIn(expression.text) : [])),
      ...(isObject(values)
        ? Object.keys(values).flatMap((key) => (/^-?\d+$/.test(key) ? [key, Number(key)] : key))
        : []),
      ...(home ? limitsIn(nodeAt(target, home)) : []),
    ];
    const read = pathsRead(step).filter((path) => withOrigins(path, earlier).some((origin) => hasPlace(old, origin)));
    const aims = [
      ...aimsAt(step.path, earlier, 1, literals),
      ...read.flatMap((path) => aimsAt(path, earlier, 0.8, literals)),
      ...(step.target && hasPlace(old, step.target) ? aimsAt(step.target, [], 0.3, literals) : []),
    ];
    const beside = read.filter((path) => !overlaps(path, step.path));
    return [{ step, aims, neighbours: beside.flatMap((path) => aimsAt(path, earlier, 1, literals)) }];
  });
  // Every difference is met, whatever `diff` makes of it: objects are the second opinion.
  const ofChanges = new Map<string, Goal>();
  for (const some of [[], steps]) {
    for (const { impact, path = [], rules } of compareAfterMigrations({ before: old, after: target }, some)) {
      if (impact === "safe" && !rules) continue;
      const literals = rules ? literalsIn(rules.after.rule) : limitsIn(nodeAt(target, path));
      ofChanges.set(`${formatPath(path)} ${rules?.after.rule}`, { aims: aimsAt(path, some, 1, literals) });
    }
  }
  return [...ofSteps, ...ofChanges.values()];
}

function limitsIn(schema: Schema = {}): Literal[] {
  const found = new Set<Literal>();
  walk(schema, (node) => {
    for (const keyword of LIMITS) if (isNumeric(node[keyword])) found.add(Number(node[keyword]));
  });
  return [...found];
}
