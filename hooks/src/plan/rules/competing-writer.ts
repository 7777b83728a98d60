import { FLUX_HELM_MANAGER, programOf } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import type { CrdUpgrade } from "../assess/types.js";

const MOVE = "Move the CRD to the chart's crdlift/crds/";

function remedyFor(manager: string | undefined): string {
  if (manager === FLUX_HELM_MANAGER)
    return `${MOVE}, or set spec.install.crds and spec.upgrade.crds to Skip in the HelmRelease.`;
  switch (programOf(manager)) {
    case "Argo CD":
      return `${MOVE}, or set spec.source.helm.skipCrds: true in the Application.`;
    case "Helm":
      return `${MOVE}, or give Helm --skip-crds; and turn off any CRD hook of the chart's own.`;
    default:
      return "Turn off whatever else applies it: the chart's own CRD hook, Helm (--skip-crds) or Argo CD (skipCrds: true).";
  }
}

export function competingWriter({ name, state, record }: CrdUpgrade): Finding[] {
  if (state.kind !== "overwritten") return [];
  const manager = state.by;
  const when = record?.stage === "bridge" ? "between the phases of this upgrade" : "since crdlift wrote it";
  const remedy = remedyFor(manager);
  const message = `${manager ?? "something else"} has rewritten it ${when}`;
  return [{ code: "competing-writer", severity: "warning", crd: name, message, remedy }];
}
