import type { Course } from "../../model/course.js";
import type { Crd } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { CrdRecord } from "../../model/record.js";
import { specDigest } from "../../schema/normalise.js";
import { isIntact } from "../course.js";
import { specWriters } from "../crd-write.js";

const MOVE = "Move the CRD to the chart's crdlift/crds/";
const ARGO = `${MOVE}, or set spec.source.helm.skipCrds: true in the Application.`;
const REMEDIES = new Map([
  ["argocd-controller", ARGO],
  ["argocd-application-controller", ARGO],
  ["helm-controller", `${MOVE}, or set spec.install.crds and spec.upgrade.crds to Skip in the HelmRelease.`],
  ["helm", `${MOVE}, or give Helm --skip-crds; and turn off any CRD hook of the chart's own.`],
]);

/** Whether the spec that crdlift wrote for this very copy has been replaced. */
export function wasOverwritten(shipped: Crd, live: Crd, record: CrdRecord | undefined): boolean {
  return record?.source?.content === specDigest(shipped.spec) && !isIntact(live, record);
}

export function competingWriter({ name, shipped, live, record }: Course): Finding[] {
  if (!wasOverwritten(shipped.crd, live, record)) return [];
  const manager = specWriters(live)[0]?.manager;
  const when = record?.stage === "bridge" ? "between the phases of this upgrade" : "since crdlift wrote it";
  const remedy =
    REMEDIES.get(manager ?? "") ??
    "Turn off whatever else applies it: the chart's own CRD hook, Helm (--skip-crds) or Argo CD (skipCrds: true).";
  const message = `${manager ?? "something else"} has rewritten it ${when}`;
  return [{ code: "competing-writer", severity: "warning", crd: name, message, remedy }];
}
