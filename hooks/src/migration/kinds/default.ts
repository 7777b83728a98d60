import type { Json } from "../../model/json.js";
import { parsePattern, valueAt } from "../../model/path.js";
import { nodeAt } from "../../schema/walk.js";
import { canPut } from "../edit.js";
import type { Action } from "../step.js";
import { unset } from "./set.js";

/** Like a schema's default, it makes no parent, except one that the new schema requires. */
export function fill(body: { path: string; value: Json }): Action {
  const path = parsePattern(body.path);
  return {
    path,
    target: path,
    creates: true,
    apply(draft, at) {
      const has = (depth: number): boolean => valueAt(draft.object, at.slice(0, depth + 1)) !== undefined;
      const isThere = (key: string | number, depth: number): boolean =>
        at[0] === "metadata" ||
        has(depth) ||
        !!nodeAt(draft.shapes.target, at.slice(0, depth))?.required?.includes(`${key}`);
      // As for the API server, a null is no value unless the field is nullable.
      const isNull = valueAt(draft.object, at) === null && !nodeAt(draft.shapes.target, at)?.nullable;
      if ((!has(at.length) || isNull) && at.slice(0, -1).every(isThere) && canPut(draft.object, at))
        draft.set(at, body.value);
    },
    reverse: (older) => unset(path, older),
  };
}
