import type { CelRule, Schema } from "../../model/crd.js";
import { formatPath, type Pattern } from "../../model/path.js";
import { changedDefaults } from "../changed-defaults.js";
import { withoutRulesNaming } from "../rules-naming.js";
import { nodeAt } from "../walk.js";
import { breaking, safe, type Change } from "./change.js";
import type { Population } from "./proof/population.js";
import { isCertain, PREVIOUS, type Claim } from "./proof/prove.js";
import { overlap } from "./renames.js";
import { meaningOf } from "./rules/cel.js";

const CODE = "cel-changed";
const UNSURE = "`crdlift plan` tells whether the objects of a cluster pass it.";

/** Takes a closer look at each node whose CEL rules differ: which rule became which, and whether it can reject more. */
export function withRulesJudged(changes: Change[], population: Population): Change[] {
  const seen = new Set<string>();
  return changes.flatMap((change) => {
    const { code, path = [] } = change;
    if (code !== CODE) return change;
    return seen.has(formatPath(path)) ? [] : seen.add(formatPath(path)) && judged(path, population);
  });
}

function judged(path: Pattern, population: Population): Change[] {
  const [before = {}, after = {}] = [population.before, population.after].map((root) => nodeAt(root, path));
  const only = (side: Schema, other: Schema): CelRule[] =>
    rulesOf(side).filter((rule) => !rulesOf(other).map(meaningOf).includes(meaningOf(rule)));
  const [added, removed] = [only(after, before), only(before, after)];
  const pairs = paired(added, removed);
  const changes = added.map((rule): Change => {
    const [old, text] = [pairs.get(rule), oneLine(rule)];
    const isSafe = isCertain([ruleClaim(rule, path)], rulesKnown(path, population, rule), path, population);
    const message = old ? "a rule changes" : `new rule: ${text}`;
    const sides = old ? [`old: ${oneLine(old)}`, `new: ${text}`] : [];
    const more = { path, rules: { before: old, after: rule } };
    return isSafe
      ? safe(CODE, `${message}; every old object passes it`, { ...more, remedy: sides.join("\n") || undefined })
      : breaking(CODE, message, { ...more, remedy: [...sides, UNSURE].join("\n") });
  });
  const gone = removed.filter((rule) => ![...pairs.values()].includes(rule));
  return [...changes, ...gone.map((rule) => safe(CODE, `rule removed: ${oneLine(rule)}`, { path }))];
}

export function ruleClaim({ rule, optionalOldSelf }: CelRule, path: Pattern): Claim {
  return { text: rule, variables: { self: path, ...(!optionalOldSelf && { oldSelf: [PREVIOUS, ...path] }) } };
}

/** The old rules that held wherever `next` will run. A new default may spoil one, and one about updates says nothing of a create. */
export function rulesKnown(path: Pattern, { before, after }: Population, next?: CelRule): Claim[] {
  const [was = {}, is = {}] = [nodeAt(before, path), nodeAt(after, path)];
  const defaulted = changedDefaults(was, is).map((change) => change.path);
  const isOfUpdates = ({ rule }: CelRule): boolean => /\boldSelf\b/.test(rule);
  return rulesOf(withoutRulesNaming(was, defaulted))
    .filter((old) => !isOfUpdates(old) || (next && isOfUpdates(next) && !old.optionalOldSelf === !next.optionalOldSelf))
    .map((rule) => ruleClaim(rule, path));
}

/** Each new rule with the old one that it is most like, by its words and its message. */
function paired(added: CelRule[], removed: CelRule[]): Map<CelRule, CelRule> {
  const words = ({ rule }: CelRule): string[] => rule.match(/\w+/g) ?? [];
  const isOnly = added.length === 1 && removed.length === 1;
  const likeness = (a: CelRule, b: CelRule): number =>
    overlap(words(a), words(b)) + Number(isOnly || (a.message !== undefined && a.message === b.message));
  const candidates = added.flatMap((rule) => removed.map((old) => ({ rule, old, score: likeness(rule, old) })));
  const pairs = new Map<CelRule, CelRule>();
  for (const { rule, old } of candidates.filter(({ score }) => score >= 0.5).sort((a, b) => b.score - a.score))
    if (!pairs.has(rule) && ![...pairs.values()].includes(old)) pairs.set(rule, old);
  return pairs;
}

function rulesOf(node: Schema): CelRule[] {
  return node["x-kubernetes-validations"] ?? [];
}

function oneLine({ rule }: CelRule): string {
  return rule.trim().replace(/\s+/g, " ");
}
