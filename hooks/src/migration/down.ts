import type { Schema } from "../model/crd.js";
import { equal } from "../model/json.js";
import { startsWith, type Pattern } from "../model/path.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { destination, isMove, type Step } from "./step.js";

/** The steps that lead back to an older schema. `up` of these is `down`. */
export function reversed(steps: readonly Step[], older: Schema, hasRun: (step: Step) => boolean = () => true): Step[] {
  return steps.reduce<Step[]>((later, step) => {
    // A path that an earlier step has vacated meant something else in the older release.
    const homeOf = (path: Pattern): Pattern | undefined =>
      later.reduce<Pattern | undefined>((at, other) => {
        const isVacated =
          at &&
          ((isMove(other) && other.vacates) || other.kind === "drop") &&
          equal(other.target, at) &&
          !equal(path, step.path);
        return at && !isVacated ? destination(at, [other]) : undefined;
      }, path);
    // The older schema says nothing of the parts of a computed value.
    const isPart = (path: Pattern): boolean =>
      later.some((other) => other.value && path.length > other.path.length && startsWith(path, other.path));
    const action = step.reverse({
      nodeAt: (path) => (isPart(path) ? undefined : homeOf(path) && nodeAt(older, homeOf(path) ?? [])),
      // What another reversed step drops is that step's to remove.
      hasPlace: (path) => hasPlace(older, homeOf(path) ?? []),
      hasRun: hasRun(step),
    });
    const { id, key, migration, kind, written } = step;
    return action ? [{ ...action, id, key, migration, kind, written, isReverse: true }, ...later] : later;
  }, []);
}
