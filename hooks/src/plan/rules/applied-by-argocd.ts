import { howToAllow } from "../../model/allowance.js";
import { toolOf } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import { valueAt } from "../../model/path.js";
import type { CrdUpgrade } from "../assess/types.js";
import { specTakesAway } from "../specs/bridge.js";

/** Where a hook's Job unpacks a chart's or a subchart's own crds/ folder. */
const IN_CRDS_FOLDER = /\/work\/crds\/(?:charts\/[^/]+\/)*crds\//;

/** Argo CD applies a chart's crds/ itself, between the phases. What it takes from the schema, the next write of an object loses. */
export function appliedByArgoCd({ name, state, live, shipped }: CrdUpgrade): Finding[] {
  if (state.kind !== "outdated" || !IN_CRDS_FOLDER.test(shipped.location.file)) return [];
  const isArgos = live.metadata.managedFields?.some(
    (entry) => toolOf(entry) === "Argo CD" && valueAt(entry.fieldsV1, ["f:spec", "f:versions"]),
  );
  if (!isArgos || !specTakesAway(live.spec, shipped.crd.spec)) return [];
  const message = "is in the chart's crds/, which Argo CD has applied before, and this release takes something from it";
  const remedy = `Move it to crdlift/crds/. Or set spec.source.helm.skipCrds: true in the Application, and go ahead once with ${howToAllow("crd-unprotected")}.`;
  return [{ code: "crd-unprotected", severity: "error", crd: name, message, remedy }];
}
