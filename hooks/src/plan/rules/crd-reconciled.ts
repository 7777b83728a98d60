import { howToAllow } from "../../model/allowance.js";
import type { Finding } from "../../model/finding.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/types.js";

const MODE = "addonmanager.kubernetes.io/mode";

/** The platform's add-on manager applies its own copy again within minutes, and that has no place for a migrated value. */
export function crdReconciled({ name, live, view, state }: CrdUpgrade): Finding[] {
  if (live.metadata.labels?.[MODE] !== "Reconcile" || !view?.migrator || isWrittenForRelease(state)) return [];
  const message = `has ${MODE}: Reconcile, so the platform will put its own copy back, and migrated values would be lost`;
  const remedy = `Turn that add-on off, or leave the CRD out of the release. If the label is stale, pass ${howToAllow("crd-reconciled")}.`;
  return [{ code: "crd-reconciled", severity: "error", crd: name, message, remedy }];
}
