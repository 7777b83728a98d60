import type { Schema } from "../model/crd.js";
import type { Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { EACH, formatPath, valueAt, type Path, type Pattern } from "../model/path.js";
import { coerce } from "../schema/coerce.js";
import { short, type Base, type Digests, type End } from "./base.js";
import type { Witness } from "./facts.js";
import { onlyAdds } from "./parts.js";
import type { Slot } from "./slots.js";

/** One slot, in one list item. */
export interface Cell extends End {
  slot: Slot;
  sources: (End & { base: Digests; digest?: string })[];
  base: Digests;
  /** What the target holds, and what `up` gave it last time. */
  now?: Json;
  digest?: string;
  gave?: string;
  /** Whether it is crdlift's own copy, unedited. */
  isCopy: boolean;
  /** The ends that have gone since the base. */
  gone: Path[];
  isWithdrawn: boolean;
  verdict: Verdict;
  /** What the target is to hold. */
  value?: Json;
  /** Whether `up` gives the target the same without what it holds, so that losing that loses nothing. */
  isDerived(): boolean;
}

/** `stale` is a target that its source has overtaken, and `old` one that is overwritten on other grounds. */
export type Verdict = "agreed" | "fill" | "stale" | "old" | "new" | "conflict";

/** One side of a merge. Values are compared as the server would show them: pruned, and with their defaults. */
export interface Side {
  object: KubeObject;
  shownAt: (path: Path) => Json | undefined;
}

export function sideOf(object: KubeObject, bridge: Schema): Side {
  const shown = coerce({ ...object, metadata: { ...object.metadata, managedFields: undefined } }, bridge).object;
  const shownAt = (path: Path): Json | undefined =>
    valueAt(object, path) === undefined ? undefined : (valueAt(shown, path) ?? valueAt(object, path));
  return { object, shownAt };
}

export function endsAt({ target, sources }: Slot, path: Path): [End, ...End[]] {
  const bound = (pattern: Pattern): End => ({
    pattern,
    path: pattern.map((key, i) => (key === EACH ? path[i] : key)) as Path,
  });
  return [{ pattern: target, path }, ...sources.map(bound)];
}

/** The object from before the first stage, and the paths that earlier stages have filled from a backup, or changed in place. */
export interface Earlier {
  original: KubeObject;
  restored: ReadonlySet<string>;
  reshaped: ReadonlySet<string>;
}

/** What a slot's ends hold in an object, beside what they held at the base. */
export function cellAt(
  side: Side,
  { original, restored, reshaped }: Earlier,
  slot: Slot,
  path: Path,
  digests: Base,
  witness: Witness,
): Cell {
  const { object, shownAt } = side;
  // That an earlier stage has taken its own sources out of an end, or changed it in place, is no edit.
  const digestAt = (at: Path): string | undefined => {
    const [value, before] = [shownAt(at), valueAt(original, at)];
    return short(
      value !== undefined && (onlyAdds(value, before) || (at === path && reshaped.has(formatPath(at))))
        ? before
        : value,
    );
  };
  const ends = endsAt(slot, path);
  const [found = {}, ...bases] = digests.find(object, ends) ?? [];
  const sources = ends.slice(1).map((end, i) => ({ ...end, base: bases[i] ?? {}, digest: digestAt(end.path) }));
  const now = shownAt(path);
  const isBack = !found.paths && now !== undefined && sources.some((end) => valueAt(object, end.path) !== undefined);
  // Steps in the other direction may know this field only as part of the object that it is in.
  const isInUnedited = (_: unknown, length: number): boolean => {
    const parent = { pattern: slot.target.slice(0, length), path: path.slice(0, length) };
    const known = length > 1 && digests.find(object, [parent])?.[0]?.paths;
    return !!known && known === short(valueAt(original, parent.path));
  };
  const isUnedited = (): boolean => sources.some(({ base }) => base.paths) && path.some(isInUnedited);
  const base = isBack && !slot.adds && (witness.isAsLeft?.() || isUnedited()) ? { paths: short(now) } : found;
  const gave = slot.steps[0]?.isReverse ? base.back : base.sets;
  const all = [{ path, base, digest: undefined }, ...sources];
  // A source that an earlier stage has filled again, with what it had, is no news of that source.
  const gone = all.filter(
    (end) => end.base.paths && valueAt(end.digest === end.base.paths ? original : object, end.path) === undefined,
  );
  // Law 4: one end gone is no removal, unless the manifest that had it now names neither.
  const left = all.filter((end) => valueAt(object, end.path) !== undefined);
  const isWithdrawn =
    all.length === 2 &&
    left.some(
      (end) =>
        gone[0]?.base.sent &&
        short(valueAt(object, end.path)) === end.base.paths &&
        witness.isWithdrawn(gone[0].path, end.path),
    );
  // Other steps may have written the base. A value whose origin that doesn't show may be the last one left.
  const hasSource = sources.some(({ digest }) => digest);
  // A step that is reversed, or changes a value in place, makes no copy. One at its path is that of another step.
  const needsNoSource = sources.length === 0 && slot.steps.some(({ creates, isReverse }) => creates && !isReverse);
  const isComputed = slot.steps.some(({ kind }) => kind !== "move") && (hasSource || !!base.alone || needsNoSource);
  const hasOrigin = isComputed || sources.some((end) => end.base.paths);
  // What a rollback has taken from a backup is older than a source, unless the base has both and that one is unedited.
  const isRecalled =
    restored.has(formatPath(path)) &&
    sources.some((end) => end.digest && (!base.paths || end.digest !== end.base.paths));
  const isCopy = now !== undefined && ((short(now) === gave && hasOrigin) || isRecalled);
  return {
    ...ends[0],
    slot,
    sources,
    base,
    now,
    digest: digestAt(path),
    gave,
    isCopy,
    gone: gone.map((end) => end.path),
    isWithdrawn,
    verdict: "agreed",
    isDerived: () => true,
  };
}
