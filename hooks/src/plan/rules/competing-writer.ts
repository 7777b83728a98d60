import type { Finding } from "../../model/finding.js";
import type { CrdUpgrade } from "../assess/crd-upgrade.js";

const MOVE = "Move the CRD to the chart's crdlift/crds/";
const ARGO = `${MOVE}, or set spec.source.helm.skipCrds: true in the Application.`;
const REMEDIES = new Map([
  ["argocd-controller", ARGO],
  ["argocd-application-controller", ARGO],
  ["helm-controller", `${MOVE}, or set spec.install.crds and spec.upgrade.crds to Skip in the HelmRelease.`],
  ["helm", `${MOVE}, or give Helm --skip-crds; and turn off any CRD hook of the chart's own.`],
]);

export function competingWriter({ name, state, record }: CrdUpgrade): Finding[] {
  if (state.kind !== "overwritten") return [];
  const manager = state.by;
  const when = record?.stage === "bridge" ? "between the phases of this upgrade" : "since crdlift wrote it";
  const remedy =
    REMEDIES.get(manager ?? "") ??
    "Turn off whatever else applies it: the chart's own CRD hook, Helm (--skip-crds) or Argo CD (skipCrds: true).";
  const message = `${manager ?? "something else"} has rewritten it ${when}`;
  return [{ code: "competing-writer", severity: "warning", crd: name, message, remedy }];
}
