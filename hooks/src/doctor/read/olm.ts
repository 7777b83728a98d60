import type { KubeObject, Metadata } from "../../model/kube.js";
import type { Evidence } from "../evidence.js";
import { servedAt } from "./served.js";

export const OLM_GROUP = "operators.coreos.com";
export const OLM = `${OLM_GROUP}/v1alpha1`;
export const OLM_V1_GROUP = "olm.operatorframework.io";

/** OLM v1's kinds are cluster-scoped. */
export async function readOlmV1(evidence: Evidence, plural: string): Promise<KubeObject[]> {
  const [apiVersion] = await servedAt(evidence, { group: OLM_V1_GROUP, plural });
  return apiVersion ? evidence.list<KubeObject>(apiVersion, plural, { namespace: "" }) : [];
}

/** None on a cluster without OLM. OLM copies a CSV into every namespace that its operator serves, and those are left out. */
export async function readOlm<T extends { metadata: Metadata }>(evidence: Evidence, plural: string): Promise<T[]> {
  const isServed = (await servedAt(evidence, { group: OLM_GROUP, plural })).length > 0;
  return isServed ? evidence.list<T>(OLM, plural, { labelSelector: "!olm.copiedFrom" }) : [];
}
