import { shellWord, type Finding } from "../model/finding.js";
import type { Evidence } from "./evidence.js";
import { isServiceDown, readWebhooks } from "./read/webhooks.js";

/** A configuration outlives an operator that was removed by hand, and then blocks its next install. */
export async function admissionWebhookDown(evidence: Evidence): Promise<Finding[]> {
  const findings = new Map<string, Finding>();
  for (const { name, configuration, service } of await readWebhooks(evidence)) {
    if (!service || findings.has(configuration) || !(await isServiceDown(evidence, service))) continue;
    findings.set(configuration, {
      code: "admission-webhook-down",
      severity: "error",
      object: configuration,
      message: `has the webhook ${name}, whose Service ${service.namespace}/${service.name} has no ready endpoint`,
      remedy: `The writes that it matches fail until its pods are ready. If its operator has gone for good:\nkubectl delete ${shellWord(configuration)}`,
    });
  }
  return [...findings.values()];
}
