import type { Finding } from "../model/finding.js";
import { excerpt, type Evidence } from "./evidence.js";
import { isEstablished, readCrds } from "./read/crds.js";

/** A new CRD is Established within five seconds, even with several API servers. */
const PATIENCE_MS = 30_000;

export async function crdNotEstablished(evidence: Evidence): Promise<Finding[]> {
  return (await readCrds(evidence)).flatMap((crd): Finding[] => {
    const conflict = crd.status?.conditions?.find(({ type, status }) => type === "NamesAccepted" && status === "False");
    if (isEstablished(crd) || (!conflict && evidence.ageMs(crd.metadata.creationTimestamp) < PATIENCE_MS)) return [];
    return [
      {
        code: "crd-not-established",
        severity: "error",
        crd: crd.metadata.name,
        message: `is not Established, so its kind is not served${conflict ? `: ${excerpt(conflict.message ?? "")}` : ""}`,
        remedy: conflict && `Another CRD of ${crd.spec.group} has that name. Change spec.names in one of the two.`,
      },
    ];
  });
}
