import { howToAllow } from "../../model/allowance.js";
import type { Finding } from "../../model/finding.js";
import type { NewCrd } from "../assess/types.js";

/** To create it again would hide that its objects have gone with it. */
export function crdVanished({ name, state }: NewCrd): Finding[] {
  if (state.kind !== "vanished") return [];
  const message =
    "is not in the cluster, though pre makes sure of it: something has deleted it, and any objects with it";
  const remedy = `Find what deleted it, and see \`crdlift backups\`. Running pre again, or ${howToAllow("crd-vanished")}, creates it empty.`;
  return [{ code: "crd-vanished", severity: "error", crd: name, message, remedy }];
}
