import { firstFew } from "../model/users.js";

/** "a, b, c and 7 more". */
export function nameSome(names: readonly string[], limit = 5): string {
  return firstFew(names.toSorted(), limit);
}
