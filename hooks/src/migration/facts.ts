import type { Json } from "../model/json.js";
import { overlaps, type Path, type Pattern } from "../model/path.js";
import type { Slot } from "./slots.js";
import type { Shapes } from "./step.js";
import type { Taken } from "./up.js";

/** What a merge needs to know beside the object. */
export interface Circumstances extends Shapes {
  /** The side of the operator that is running, which wins a conflict under `status`. */
  running?: "old" | "new";
  /** The targets that the old release has too; undefined if nothing says. A `set` replaces a value only there. */
  shared?: readonly Pattern[];
  /** Law 6: the sources that the new release has too, and whether a value that has appeared in one may be its own. */
  doubted?: readonly Pattern[];
  mayBeNew?(hasBase: boolean): boolean;
}

/** What the cluster shows of how an object has been written. */
export interface Witness {
  /** Whether a manifest that can be read has this path. */
  isSent(path: Path): boolean;
  /** Whether the manifest that had an end is known to have dropped it, and not a typed update. */
  isWithdrawn(gone: Path, left: Path): boolean;
  /** Whether a typed update may have dropped an end, and a patch have brought back only a part of it. */
  mayBePart?(path: Path): boolean;
  /** The value of a source that typed updates have erased with its copy, where no fence could stop them. */
  recover?(slot: Slot, source: Path): Json | undefined;
  /** Whether the targets are as this run has left them. It took their base away with their sources. */
  isAsLeft?(): boolean;
  saved?: readonly Taken[];
}

export function isDoubted({ doubted = [] }: Circumstances, source: Pattern): boolean {
  return doubted.some((path) => overlaps(path, source));
}

export function isNewField({ shared }: Circumstances, path: Path): boolean {
  return !!shared?.every((other) => !overlaps(other, path));
}
