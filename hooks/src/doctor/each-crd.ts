import { isApiError } from "../cluster/errors.js";
import { usesWebhook, type Crd } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { nameSome } from "../workloads/name-some.js";
import { isWebhookDown } from "./conversion-webhook-down.js";
import { excerpt, type Evidence } from "./evidence.js";
import { isEstablished, readCrds } from "./read/crds.js";

/** Runs a check that lists a CRD's objects. A list that fails is a gap, and the other CRDs go on. */
export async function inEachCrd(evidence: Evidence, check: (crd: Crd) => Promise<Finding[]>): Promise<Finding[]> {
  const findings: Finding[] = [];
  const forbidden: string[] = [];
  for (const crd of (await readCrds(evidence)).filter(isEstablished)) {
    // A list through a dead webhook would only fail, slowly.
    if (usesWebhook(crd.spec) && (await evidence.optional(isWebhookDown(evidence, crd)))) continue;
    try {
      findings.push(...(await check(crd)));
    } catch (error) {
      if (isApiError(error, 403)) forbidden.push(crd.metadata.name);
      else if (isApiError(error)) evidence.gaps.add(`${crd.metadata.name} can't be listed: ${excerpt(error.message)}`);
      else throw error;
    }
  }
  if (forbidden.length > 0) evidence.gaps.add(`no permission to list the objects of ${nameSome(forbidden)}`);
  return findings;
}
