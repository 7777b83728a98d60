import type { Owner } from "../../model/record.js";
import { sameRelease } from "../../model/settings.js";
import { order } from "./crd-state.js";
import type { CrdUpgrade } from "./types.js";

/** The other owners whose operators may still use what this copy drops. */
export function olderOwners({ others, me, due }: Pick<CrdUpgrade, "others" | "me" | "due">): Owner[] {
  return others.filter((owner) => !sameRelease(owner, me) && mayUseOldShape(owner, { me, due }));
}

/** A step can change what a value means and leave the schema as it is. */
export function mayUseOldShape(owner: Owner, { me, due }: Pick<CrdUpgrade, "me" | "due">): boolean {
  return owner.content !== me.content || !!owner.rollingOut || (due.length > 0 && order(me, owner) === 1);
}
