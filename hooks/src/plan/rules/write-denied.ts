import { deployersOf, isOurs } from "../../model/deployer.js";
import { isProtected } from "../../model/protection.js";
import { crdRejected, shortened } from "../../model/refusals.js";
import type { RunHistory } from "../../model/run-history.js";
import { specDigest } from "../../schema/normalise.js";
import type { Part } from "../context.js";
import type { CrdUpgrade, NewCrd } from "../assess/types.js";

/** A platform may own a CRD. If it already is what the release needs, the rest of the release goes on. */
export function withDenial(part: Part, crd: CrdUpgrade | NewCrd, { denied }: RunHistory): Part {
  const reason = denied.get(crd.name);
  if (reason === undefined || part.steps.length === 0) return part;
  if (!("live" in crd) || needsWrite(part, crd)) {
    const remedy =
      "Have whoever owns that policy upgrade the CRD or let crdlift write it, or leave it out of the release.";
    return { ...part, findings: [...part.findings, { ...crdRejected(crd.name, reason), remedy }] };
  }
  const message = `is left as it is, with no record of this release and no migration: ${shortened(reason)}`;
  return { steps: [], findings: [{ code: "write-denied", severity: "warning", crd: crd.name, message }] };
}

function needsWrite({ steps }: Part, { live, me, self }: CrdUpgrade): boolean {
  const digest = specDigest(live.spec);
  const changes =
    digest !== me.content && steps.some((step) => "write" in step && specDigest(step.write.spec) !== digest);
  // Rule 9: unprotected, it would be deleted as it leaves this release's manifest.
  return changes || (!isProtected(live.metadata.annotations) && deployersOf(live.metadata, self).some(isOurs));
}
