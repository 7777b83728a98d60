import { destination, type Step } from "../../migration/step.js";
import { equal } from "../../model/json.js";
import { anyIndex, formatPath, startsWith, type Pattern } from "../../model/path.js";
import { nodeAt } from "../walk.js";
import type { Change } from "./change.js";
import { rulesKnown } from "./changed-rules.js";
import type { Population } from "./proof/population.js";
import { isCertain, type Claim } from "./proof/prove.js";
import { requirementOf } from "./requirement.js";

/** A step that stops an object, or takes a value away, and the claim that it does so. */
interface Guard {
  step: Step;
  claim: Claim & { needs: Pattern };
}

/** By Kubernetes' conventions, these say which member of a union an object is. */
const DISCRIMINATORS = ["type", "kind"];

/** Gives `refuse` steps, and steps with a `when`, credit for each change whose objects they are certain to catch. */
export function withConditionsCredited(changes: Change[], steps: readonly Step[], population: Population): Change[] {
  const guards = steps.flatMap((step, i): Guard[] => {
    if (step.kind !== "refuse" && !(step.when && step.vacates)) return [];
    const later = steps.slice(i + 1).filter(({ when }) => !when);
    // A value that becomes a list's first item is all that the list has.
    const moved = (path: Pattern): Pattern =>
      path.some((key) => typeof key === "number") ? path : anyIndex(destination(path, later) ?? path);
    const variables = { self: step.path, parent: step.path.slice(0, -1), object: [] };
    return [{ step, claim: { text: step.when?.text ?? "true", variables, needs: moved(step.path), moved } }];
  });
  if (guards.length === 0) return changes;
  const credited = changes.map((change) =>
    change.impact === "breaking" ? credit(change, guards, population) : change,
  );
  const members = credited.filter((change, i) => change !== changes[i] && isLostMember(change, population));
  return credited.map((change) => {
    const isBeside = ({ path = [] }: Change): boolean => equal(path.slice(0, -1), change.path?.slice(0, -1));
    const member = change.impact === "breaking" && change.code === "field-removed" && members.find(isBeside);
    if (!member) return change;
    const message = `${change.message}, and is taken for a field of the ${String(member.path?.at(-1))} that goes`;
    return { ...change, impact: member.impact, message, remedy: undefined, goesWith: member.path };
  });
}

function credit(change: Change, guards: Guard[], population: Population): Change {
  const { code, path = [] } = change;
  // These two are about the objects that lack the field.
  const isAboutAbsence = code === "required-added" || code === "default-changed";
  const at = isAboutAbsence ? path.slice(0, -1) : path;
  const text = isAboutAbsence ? "true" : requirementOf(change, nodeAt(population.after, path));
  const harmless = text === undefined ? [] : [{ text, variables: { self: path }, needs: path }];
  const given = rulesKnown(at, population);
  const catches = (some: Guard[]): boolean =>
    some.length > 0 && isCertain([...harmless, ...some.map(({ claim }) => claim)], given, at, population);
  const removers = guards.filter(({ step, claim }) => step.vacates && startsWith(at, claim.needs));
  const isNear = ({ claim }: Guard): boolean => startsWith(path, claim.needs.slice(0, -1));
  const refusals = guards.filter((guard) => !guard.step.vacates && isNear(guard));
  const groups = [removers, ...refusals.map((guard) => [...removers, guard]), [...removers, ...refusals]];
  const step = groups.find(catches)?.at(-1)?.step;
  if (step === undefined) return change;
  const [impact, how] = step.vacates ? (["migrated", "taken away"] as const) : (["refused", "refused"] as const);
  const message = `${change.message}, and what it breaks is ${how} at ${formatPath(step.path)}, by the migration ${step.migration}`;
  return { ...change, impact, message, remedy: undefined };
}

/** No schema says which fields belong to which member of a union. Those that leave with a member are taken for its own. */
function isLostMember({ code, path = [] }: Change, { before }: Population): boolean {
  const name = DISCRIMINATORS.find((one) => one === path.at(-1));
  const isRequired = name !== undefined && !!nodeAt(before, path.slice(0, -1))?.required?.includes(name);
  return code === "enum-changed" && isRequired && path.length > 2;
}
