import type { Finding } from "../../model/finding.js";
import type { RunHistory } from "../../model/run-history.js";

/** To wait would fail an upgrade that plain Helm lets through, and to go on would take from the old pods what they use. */
export function rolloutHeld({ held }: RunHistory): Finding[] {
  return [...held].map((object) => ({
    code: "rollout-held",
    severity: "warning",
    object,
    message: "leaves its old pods for you to replace, so the CRDs go on serving both operators",
    remedy: "Delete those pods, or lower its partition. The next upgrade or sync then finishes.",
  }));
}
