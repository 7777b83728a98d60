import type { Schema } from "../model/crd.js";
import { isObject, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { Generator, type Aim } from "./generate.js";
import { goalsOf, type Goal } from "./goals.js";
import { keyOf, type Problem } from "./problem.js";
import { Random } from "./random.js";
import { shrink } from "./shrink.js";
import type { Outcome, Upgrade } from "./upgrade.js";

const FEWEST_OBJECTS = 400;
const FOR_EACH_STEP = 20;
const FOR_EACH_CHANGE = 6;
/** A step that few objects have reached gets more tries, most with no other field that could get them refused. */
const WELL_REACHED = 10;
const MORE_TRIES = 300;
const LABELS: Schema = {
  type: "object",
  additionalProperties: { type: "string", pattern: "^([A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)?$" },
};
const ANNOTATIONS: Schema = { type: "object", additionalProperties: { type: "string" } };

export interface Counterexample {
  problem: Problem;
  object: KubeObject;
}

/** How many objects have been tried, and how many of them reached each step, by its id. */
export class Tally {
  objects = 0;
  refused = 0;
  readonly reached = new Map<string, number>();

  add({ reached, refusals }: Outcome): void {
    this.objects++;
    if (refusals.length > 0) this.refused++;
    for (const { id } of new Set(reached)) this.reached.set(id, (this.reached.get(id) ?? 0) + 1);
  }
}

/** Tries an upgrade on generated objects. Gives the smallest one for each problem that `matters`. */
export function search(
  upgrade: Upgrade,
  seed: number,
  tally: Tally,
  matters: (problem: Problem) => boolean,
): Counterexample[] {
  const random = new Random(seed, upgrade.crd, upgrade.types.before.apiVersion);
  const goals = [...goalsOf(upgrade), { aims: [{ path: [], chance: 1, literals: [] }] }];
  const found = new Map<string, KubeObject>();
  const tryWith = (aims: Aim[], agrees = false): Outcome | undefined => {
    const manifest = generate(upgrade, aims, random, agrees);
    if (manifest === undefined) return undefined;
    const outcome = upgrade.try(manifest);
    tally.add(outcome);
    for (const problem of outcome.problems)
      if (!found.has(keyOf(problem)) && matters(problem)) found.set(keyOf(problem), manifest);
    return outcome;
  };
  const tryOne = (goal: Goal, isAlone = false): void => {
    const others = Array.from({ length: isAlone ? 0 : random.pick([0, 0, 1, 3]) }, () => random.pick(goals));
    const density = isAlone ? 0 : random.pick([0, 0, 0.1, 0.5]);
    const aims = [
      ...[goal, ...others].flatMap((one) => one.aims),
      ...(density > 0 ? goals.flatMap((one) => one.aims.map((aim) => ({ ...aim, chance: density * aim.chance }))) : []),
    ];
    const { refusals = [], reached = [] } = tryWith(aims) ?? {};
    if (refusals.length === 0) return;
    // A refused object tests no other step, so the goal gets one more, with what the refusals looked for.
    const wanted = goals.flatMap(({ step, neighbours = [] }) => (step && reached.includes(step) ? neighbours : []));
    tryWith([...goal.aims, ...wanted], wanted.length > 0);
  };
  const shareOf = ({ step }: Goal): number => (step ? FOR_EACH_STEP : FOR_EACH_CHANGE);
  const scale = Math.max(1, FEWEST_OBJECTS / goals.reduce((sum, goal) => sum + shareOf(goal), 0));
  for (const goal of goals) for (let i = 0; i < scale * shareOf(goal); i++) tryOne(goal);
  for (const goal of goals) {
    const isWanting = (): boolean => !!goal.step && (tally.reached.get(goal.step.id) ?? 0) < WELL_REACHED;
    for (let i = 0; i < MORE_TRIES && isWanting(); i++) tryOne(goal, i % 4 > 0);
  }
  return [...found].flatMap(([key, first]) => {
    const problemIn = (manifest: KubeObject): Problem | undefined => {
      const { object, objections } = upgrade.admit(manifest);
      return objections.length > 0
        ? undefined
        : upgrade.try(object).problems.find((one) => keyOf(one) === key && matters(one));
    };
    const object = shrink(first, (smaller) => problemIn(smaller) !== undefined);
    const problem = problemIn(object);
    return problem ? [{ problem, object }] : [];
  });
}

/** An object as the old release would store it. Undefined if none of a few tries passes the rules at its root. */
function generate(upgrade: Upgrade, aims: readonly Aim[], random: Random, agrees: boolean): KubeObject | undefined {
  const { apiVersion, kind, metadata: given, ...properties } = upgrade.old.properties ?? {};
  for (let tries = 0; tries < 5; tries++) {
    const name =
      tries === 0 && !given?.properties?.name?.enum
        ? { enum: ["example"] }
        : { minLength: 1, ...given?.properties?.name };
    const fields = { name: { type: "string", ...name }, labels: LABELS, annotations: ANNOTATIONS };
    const root: Schema = {
      ...upgrade.old,
      properties: { metadata: { type: "object", required: ["name"], properties: fields }, ...properties },
      required: ["metadata", ...(upgrade.old.required ?? [])],
    };
    const content = new Generator(random, agrees).value(root, aims);
    if (!isObject(content)) continue;
    // The API server stores no empty map of labels or annotations.
    const metadata = Object.entries(content.metadata as JsonObject).filter(
      ([, value]) => Object.keys(value ?? {}).length > 0,
    );
    const manifest = { ...upgrade.types.before, ...content, metadata: Object.fromEntries(metadata) } as KubeObject;
    const { object, objections } = upgrade.admit(manifest);
    if (objections.length === 0) return object;
  }
  return undefined;
}
