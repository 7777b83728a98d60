import { ARGO_TRACKING, FLUX_HELM_MANAGER, HELM_NAME, HELM_NAMESPACE } from "../model/deployer.js";
import type { Metadata } from "../model/kube.js";
import type { CrdRecord } from "../model/record.js";
import type { Owner } from "./types.js";

/** An owner as the CRD's own marks give it, before anything is looked up. */
export interface Claim extends Owner {
  /** Whether Helm keeps revisions of it, whose absence then means that it is gone. */
  hasRevisions?: boolean;
}

const OLM_LABEL = "operators.coreos.com/";
const FLUX_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io";

/** A CRD from a chart's crds/ has only Helm's field manager, which gives a claim that names no release. */
export function ownersOf(metadata: Metadata, record: CrdRecord | undefined): Claim[] {
  const { annotations = {}, labels = {}, managedFields = [] } = metadata;
  const isManagedBy = (name: RegExp): boolean => managedFields.some(({ manager = "" }) => name.test(manager));
  const claims = (record?.owners ?? []).map(({ namespace, release, chart, appVersion, helm }): Claim => {
    return { tool: "crdlift", namespace, release, chart, appVersion, hasRevisions: helm };
  });
  const [release, namespace] = [annotations[HELM_NAME], annotations[HELM_NAMESPACE]];
  if (release && !claims.some((claim) => claim.release === release && claim.namespace === namespace)) {
    claims.push({
      tool: "Helm",
      namespace,
      release,
      hasRevisions: !managedFields.some(({ manager }) => manager === FLUX_HELM_MANAGER),
    });
  }
  // A field manager stays after its tool has gone, so it counts only where nothing else names an owner.
  const isUnclaimed = claims.length === 0;
  const application = annotations[ARGO_TRACKING]?.split(":")[0];
  if (application ?? (isUnclaimed && isManagedBy(/^argocd-/))) claims.push({ tool: "Argo CD", release: application });
  const kustomization = labels[`${FLUX_KUSTOMIZATION}/name`];
  if (kustomization)
    claims.push({ tool: "Flux", namespace: labels[`${FLUX_KUSTOMIZATION}/namespace`], release: kustomization });
  for (const key of Object.keys(labels).filter((key) => key.startsWith(OLM_LABEL))) {
    claims.push({ tool: "OLM", release: key.slice(OLM_LABEL.length) });
  }
  const extension = labels["olm.operatorframework.io/owner-name"];
  if (extension) claims.push({ tool: "OLM", release: extension });
  if (claims.length === 0 && isManagedBy(/^helm(-controller|\d|\.exe)?$/)) claims.push({ tool: "Helm" });
  return claims;
}

export function ownerName({ tool, namespace, release }: Owner): string {
  if (release === undefined) return tool;
  const name = namespace ? `${namespace}/${release}` : release;
  return tool === "crdlift" || tool === "Helm" ? name : `${tool} ${name}`;
}
