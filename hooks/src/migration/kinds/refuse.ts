import { parsePattern } from "../../model/path.js";
import type { Action } from "../step.js";

export function refuse({ path, message }: { path: string; message: string }): Action {
  return {
    path: parsePattern(path),
    apply: (draft, at) => draft.fail(at, message, "refused"),
    reverse: () => undefined,
  };
}
