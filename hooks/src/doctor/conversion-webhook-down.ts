import { namesWebhook, usesWebhook, type Crd } from "../model/crd.js";
import { shellWord, type Finding } from "../model/finding.js";
import type { Evidence } from "./evidence.js";
import { readCrds } from "./read/crds.js";
import { isServiceDown } from "./read/webhooks.js";

export async function conversionWebhookDown(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const crd of await readCrds(evidence)) {
    const service = crd.spec.conversion?.webhook?.clientConfig?.service;
    if (!service || !(await isWebhookDown(evidence, crd))) continue;
    findings.push({
      code: "conversion-webhook-down",
      severity: usesWebhook(crd.spec) ? "error" : "warning",
      crd: crd.metadata.name,
      message: `its conversion webhook, the Service ${service.namespace}/${service.name}, has no ready endpoint`,
      remedy:
        "Whatever needs converting fails until its pods are ready. See what the Service selects:\n" +
        `kubectl describe service ${shellWord(service.name)} -n ${shellWord(service.namespace)}`,
    });
  }
  return findings;
}

export async function isWebhookDown(evidence: Evidence, { spec }: Crd): Promise<boolean> {
  const service = spec.conversion?.webhook?.clientConfig?.service;
  return namesWebhook(spec) && service !== undefined && isServiceDown(evidence, service);
}
