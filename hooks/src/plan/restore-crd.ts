import { stepsOf } from "../migration/steps.js";
import type { Crd } from "../model/crd.js";
import { withEntries } from "../model/patch.js";
import { RECORD_ANNOTATION, usableRecord, type CrdRecord } from "../model/record.js";
import type { CrdWrite } from "../model/step.js";
import { caBundleOf, normaliseSpec, specDigest, withCaBundle } from "../schema/normalise.js";
import { bridgeOf, specTakesAway } from "./bridge.js";
import { isIntact, storedVersions } from "./course.js";

const NO_RECORD: CrdRecord = { format: 1, owners: [], stage: "kept", labels: [], annotations: [], migrations: [] };

/** The write that gives backed-up objects their place again. It takes nothing from the objects made since. */
export function restoredCrd(saved: Crd, live: Crd | undefined): CrdWrite | undefined {
  const spec = normaliseSpec(saved.spec);
  const { name, labels, annotations } = (live ?? saved).metadata;
  const metadata = { name, labels, annotations: withEntries(annotations, { [RECORD_ANNOTATION]: undefined }) };
  // It comes back with no owner, or the next upgrade would prune it again.
  if (live === undefined) return { ...metadata, spec, merged: false, record: NO_RECORD };

  const record = usableRecord(live.metadata) ?? NO_RECORD;
  const wider = bridgeOf(live.spec, spec, storedVersions(live), stepsOf(record.migrations));
  if (!specTakesAway(wider, live.spec)) return undefined;
  const digests = isIntact(live, record) && { spec: specDigest(wider), storedAs: undefined };
  const stage = record.stage === "bridge" ? "bridge" : "kept";
  const written = withCaBundle(wider, caBundleOf(live.spec));
  return { ...metadata, live, spec: written, merged: true, record: { ...record, ...digests, stage } };
}
