import type { Finding } from "../../model/finding.js";
import type { CrdUpgrade } from "../assess/types.js";

/** The server takes changes to a CRD that is being deleted, and then deletes it all the same. */
export function crdTerminating({ name, live }: CrdUpgrade): Finding[] {
  const since = live.metadata.deletionTimestamp;
  if (since === undefined) return [];
  const remedy = "Wait until it has gone, and run this again. `crdlift doctor` names the finalizers that hold it.";
  return [
    { code: "crd-terminating", severity: "error", crd: name, message: `is being deleted, since ${since}`, remedy },
  ];
}
