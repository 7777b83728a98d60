import { own } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { expand, formatPath, overlaps, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { itemPattern, restOfItem, short, stampOf } from "./copy-digests.js";
import { indexesOf, withIndexes } from "./edit.js";
import { destination, movesIn, vacates, type CompiledStep, type Move } from "./steps.js";

/** The end of a move that has been edited since the copy. */
export type Side = "from" | "to" | "neither";

/** The digests of the two ends in one list item, or in the object, and of the rest of that item. */
interface Pair {
  from?: string;
  to?: string;
  rest?: string;
}

/** Which of two stored values is the later one; undefined if both changed, or nothing says. */
export function laterSide(object: KubeObject, ends: readonly Pattern[], from: Path, to: Path): Side | undefined {
  const { paths, items } = stampOf(object);
  const [source, target] = [from, to].map((path) =>
    ends.filter((end) => startsWith(path, end) && own(paths, formatPath(end))).sort((a, b) => b.length - a.length),
  ) as [Pattern[], Pattern[]];
  const [sourceEnd, targetEnd] = [source[0], target[0]];
  if (!sourceEnd || !targetEnd) return undefined;
  const [sources = {}, targets = {}] = [sourceEnd, targetEnd].map((end) => own(paths, formatPath(end)));
  const rests = own(items, formatPath(itemPattern(sourceEnd)));
  const pairAt = (sourcePath: Path, targetPath: Path): Pair => ({
    from: short(valueAt(object, sourcePath.slice(0, sourceEnd.length))),
    to: short(valueAt(object, targetPath.slice(0, targetEnd.length))),
    rest: rests && restOfItem(object, sourcePath.slice(0, itemPattern(sourceEnd).length), ends),
  });
  const now = pairAt(from, to);
  const [sourceIndex, targetIndex] = [indexesOf(sourceEnd, from).join(), indexesOf(targetEnd, to).join()];
  if (sourceIndex === "" || targetIndex === "") {
    return sideOf(now, { from: own(sources, sourceIndex), to: own(targets, targetIndex) });
  }

  // The list may have shifted, so an index says nothing. Items that are just as they were account for themselves.
  const then = [...new Set([...Object.keys(sources), ...Object.keys(targets)])].map((index): Pair => {
    return { from: own(sources, index), to: own(targets, index), rest: own(rests, index) };
  });
  const isSame = (a: Pair, b: Pair): boolean => a.from === b.from && a.to === b.to && a.rest === b.rest;
  if (then.some((pair) => isSame(pair, now))) return "neither";
  for (const path of expand(object, sourceEnd)) {
    const other = pairAt(path, withIndexes(targetEnd, indexesOf(sourceEnd, path)));
    const match = then.findIndex((pair) => isSame(pair, other));
    if (match >= 0) then.splice(match, 1);
  }
  const alike = then.filter(({ rest }) => rest === now.rest);
  const sides = new Set((alike.length > 0 ? alike : then).flatMap((pair) => sideOf(now, pair) ?? []));
  return sides.size === 1 ? [...sides][0] : undefined;
}

/** Whether a value that an earlier step moves into this move's source has been edited since the copy. */
export function hasEditedPart(object: KubeObject, move: Move, steps: readonly CompiledStep[]): boolean {
  const earlier = steps.slice(0, steps.indexOf(move));
  return earlier.some((step, i) => {
    if (step.kind !== "move" || !vacates(step)) return false;
    const at = destination(step.to, earlier.slice(i + 1));
    if (at === undefined || at.length <= move.from.length || !overlaps(at, move.from)) return false;
    const digests = own(stampOf(object).paths, formatPath(step.from));
    const isEdited = (path: Path): boolean =>
      own(digests, indexesOf(step.from, path).join()) !== short(valueAt(object, path));
    return expand(object, step.from).some(isEdited);
  });
}

function sideOf(now: Pair, then: Pair): Side | undefined {
  if (now.from === then.from) return now.to === then.to ? "neither" : "to";
  return now.to === then.to ? "from" : undefined;
}

/** One end of a move has gone since the copy. A client may have meant to remove the value, or not have known the path. */
export interface Removal {
  gone: Path;
  left: Path;
  /** Whether the end that is left was written by crdlift. */
  isCopy: boolean;
}

/** The moves of which one end has gone, while the other is as it was. */
export function removedEnds(object: KubeObject, steps: readonly CompiledStep[]): Removal[] {
  const { paths, copies } = stampOf(object);
  const ends = [...new Set(movesIn(steps).flatMap(({ from, to }) => [from, to]))];
  const stamped = ends.filter((end) => own(paths, formatPath(end)));
  const relocations = movesIn(steps).filter(({ from, to }) => !overlaps(from, to));
  const home = (end: Pattern): string => formatPath(destination(end, relocations) ?? end);
  const removals = stamped.flatMap((leftEnd) => {
    const twins = stamped.filter((end) => !overlaps(end, leftEnd) && home(end) === home(leftEnd));
    const digests = Object.entries(own(paths, formatPath(leftEnd)) ?? {});
    return twins.flatMap((goneEnd) =>
      expand(object, leftEnd).flatMap((left): Removal[] => {
        const gone = withIndexes(goneEnd, indexesOf(leftEnd, left));
        if (valueAt(object, gone) !== undefined) return [];
        const now = short(valueAt(object, left));
        const hadTwin = ([index]: [string, string]): boolean =>
          own(own(paths, formatPath(goneEnd)), index) !== undefined;
        const isUnedited = digests.filter(hadTwin).some(([, then]) => then === now || then.length !== now.length);
        return isUnedited ? [{ gone, left, isCopy: copies.includes(formatPath(leftEnd)) }] : [];
      }),
    );
  });
  return [...new Map(removals.map((removal) => [formatPath(removal.gone), removal])).values()];
}
