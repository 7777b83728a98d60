import { withProgress } from "../../migration/progress.js";
import { usesWebhook, type CrdSpec } from "../../model/crd.js";
import { ARGO_TRACKING, deployersOf, isOurs } from "../../model/deployer.js";
import { equal } from "../../model/json.js";
import type { Metadata } from "../../model/kube.js";
import { withEntries } from "../../model/patch.js";
import { isProtected, protection } from "../../model/protection.js";
import { RECORD_ANNOTATION, STATE_LABEL, type CrdRecord } from "../../model/record.js";
import type { RunHistory } from "../../model/run-history.js";
import { mapSchemas, withoutCel } from "../../schema/edit.js";
import { caBundleOf, specDigest, withCaBundle } from "../../schema/normalise.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { bridgeCa, finalCa } from "../specs/ca-bundle.js";
import { bridgeFencing, fencingFor, firstFencing, hasMarker } from "../fences/choose.js";
import type { Fencing } from "../fences/spec.js";
import type { PlanContext } from "../context.js";
import { isAhead } from "../assess/crd-state.js";
import type { CrdUpgrade, NewCrd } from "../assess/types.js";
import { advancedRecord, firstRecord, widenedRecord, type Advance, type DraftRecord } from "./record.js";
import type { ScannedCrd } from "../objects/types.js";
import { withSoundSelectableFields } from "../specs/selectable.js";
import type { CrdWrite } from "../step.js";

type Labelled = Pick<Metadata, "labels" | "annotations">;

export function creation(crd: NewCrd, history: RunHistory): CrdWrite {
  const { shipped, wanted } = crd;
  const spec = withCaBundle(wanted, finalCa(shipped.crd, undefined));
  const inPlaceOf = wanted === shipped.crd.spec ? undefined : shipped.crd;
  const draft = { ...shipped.crd.metadata, spec, inPlaceOf, fence: firstFencing(crd) };
  return exactWrite(draft, firstRecord(crd), inPlaceOf !== undefined, history);
}

/** The CRD with this spec, for a release that is ahead. */
export function advance(crd: ScannedCrd, spec: CrdSpec, to: Advance, context: PlanContext): CrdWrite {
  const { live, record, shipped } = crd.upgrade;
  const updated = (kind: keyof Labelled): Record<string, string> | undefined => {
    // What the release has dropped goes with the final CRD.
    const dropped = to.stage === "bridge" ? [] : (record?.[kind] ?? []).map((key) => [key, undefined] as const);
    return withEntries(live.metadata[kind], { ...Object.fromEntries(dropped), ...shipped.crd.metadata[kind] });
  };
  const metadata = { labels: updated("labels"), annotations: updated("annotations") };
  const final = finalCa(shipped.crd, live.spec);
  const caBundle = to.dropsOldCa || !usesWebhook(live.spec) ? final : bridgeCa(shipped.crd, live.spec);
  const { fence = hasMarker(crd.upgrade) ? bridgeFencing(crd.upgrade, crd.scan?.sent) : undefined } = to;
  const draft = advancedRecord(crd, spec, to, context);
  // The next run would take the live CRD for the file, and never drop the old CA.
  if (caBundle !== final) delete draft.record.input;
  return update(
    crd.upgrade,
    spec,
    { ...metadata, caBundle, fence: fence === "none" ? undefined : fence },
    draft,
    context.history,
  );
}

/** The CRD with this spec, for a release that may only add. */
export function widen(crd: ScannedCrd, spec: CrdSpec, history: RunHistory, isReversed = false): CrdWrite {
  const { upgrade, scan } = crd;
  const { metadata, spec: live } = upgrade.live;
  return update(
    upgrade,
    spec,
    { ...metadata, caBundle: caBundleOf(live), fence: fencingFor(upgrade, undefined, scan?.sent) },
    widenedRecord(crd, spec, isReversed),
    history,
  );
}

/**
 * Settles what is sent. A spec that crdlift has merged is made to fit the server's rules, and a shipped one goes as it is.
 * The record vouches for it, unless another writer's spec is only being added to: that must stay visible.
 */
export function exactWrite(
  wanted: Omit<CrdWrite, "record" | "merged"> & { fence?: Fencing },
  { record, progress, vouches }: DraftRecord,
  isMerged: boolean,
  { celRefused }: RunHistory,
): CrdWrite {
  const { name, live, inPlaceOf } = wanted;
  const fenced = (spec: CrdSpec): CrdSpec => wanted.fence?.(spec, celRefused) ?? spec;
  const [bare, asked] = [specDigest(wanted.spec), specDigest(fenced(wanted.spec))];
  const isLive = live && (asked === specDigest(live.spec) || (asked === record.spec && isAsRecorded(live, record)));
  const lacksCel = isLive ? record.withoutCel : isMerged && celRefused.has(bare);
  const fitted = (): CrdSpec =>
    withSoundSelectableFields(fenced(lacksCel ? mapSchemas(wanted.spec, withoutCel) : wanted.spec));
  const spec = isLive ? withBundle(live.spec, caBundleOf(wanted.spec)) : isMerged ? fitted() : wanted.spec;
  const isUnchanged = isLive && isAsRecorded(live, record);
  const digests = { spec: asked, storedAs: specDigest(spec) === asked ? undefined : specDigest(spec) };
  // A later write of the same upgrade is made from the live spec, and so lacks the rules too.
  const inheritsLack = isMerged && record.stage === "bridge" && record.withoutCel;
  const complete = {
    ...record,
    ...(vouches && !isUnchanged && digests),
    withoutCel: lacksCel || inheritsLack || undefined,
  };
  return {
    name,
    live,
    spec,
    labels: withEntries(wanted.labels, { [STATE_LABEL]: record.stage === "final" ? undefined : record.stage }),
    annotations: withEntries(wanted.annotations, { [RECORD_ANNOTATION]: undefined }),
    record: withProgress(complete, progress),
    merged: isMerged && !isLive && !lacksCel ? bare : undefined,
    inPlaceOf: isLive ? undefined : inPlaceOf,
  };
}

/** Whether a write would change anything. A file that differs only in its layout is no reason for one. */
export function differs(
  write: CrdWrite,
  before: Pick<CrdWrite, "spec" | "labels" | "annotations"> & { record?: CrdRecord },
): boolean {
  return (
    specDigest(before.spec) !== specDigest(write.spec) ||
    caBundleOf(write.spec) !== caBundleOf(before.spec) ||
    !equal(write.labels, before.labels) ||
    !equal(write.annotations, withEntries(before.annotations, { [RECORD_ANNOTATION]: undefined })) ||
    !equal({ ...write.record, input: undefined }, { ...before.record, input: undefined })
  );
}

/** A run with no release and no version has nothing to record on a CRD that needs no change. */
export function differsFromLive(write: CrdWrite, { fenced: live, record, self, state }: CrdUpgrade): boolean {
  const isAnonymous = self.release === undefined && (self.appVersion === undefined || !isAhead(state));
  if (record !== undefined || !isAnonymous || (write.record.stage === "bridge" && isAhead(state))) {
    return differs(write, { ...live.metadata, spec: live.spec, record });
  }
  const labels = withEntries(live.metadata.labels, { [STATE_LABEL]: write.labels?.[STATE_LABEL] });
  return differs(write, { ...live.metadata, labels, spec: live.spec, record: write.record });
}

function update(
  upgrade: CrdUpgrade,
  spec: CrdSpec,
  { caBundle, fence, ...metadata }: Labelled & { caBundle?: string; fence?: Fencing | "as-it-is" },
  draft: DraftRecord,
  history: RunHistory,
): CrdWrite {
  const { name, fenced: live, shipped, state } = upgrade;
  const isMerged = spec !== shipped.crd.spec || typeof fence === "function";
  const wanted = {
    name,
    live,
    spec: withBundle(fence === "as-it-is" ? live.spec : spec, caBundle),
    fence: fence === "as-it-is" ? undefined : fence,
    labels: metadata.labels,
    annotations: withEntries(metadata.annotations, protectionFor(upgrade, metadata.annotations)),
    // A policy that forbids going back is not got past by a write that only adds.
    inPlaceOf: isMerged && state.kind !== "rolled-back" ? shipped.crd : undefined,
  };
  return { ...exactWrite(wanted, draft, isMerged, history), isReturn: state.kind === "returning" };
}

/** Rule 9: whatever crdlift did not create may be leaving a deployer's manifest, whoever seems to own it. */
function protectionFor(
  { live, record, self }: CrdUpgrade,
  annotations: Labelled["annotations"],
): Record<string, string | undefined> {
  const claims = deployersOf(live.metadata, self);
  const wasProtected = isProtected(live.metadata.annotations);
  const mayBeDeployed = self.release !== undefined && (claims.length > 0 || record === undefined);
  if (!wasProtected && !mayBeDeployed) return {};
  const marks = protection(annotations, claims);
  // Argo CD puts its mark back on a CRD that it still renders from `crds/`.
  if (!wasProtected && claims.some((claim) => claim.tool === "Argo CD" && isOurs(claim)))
    marks[ARGO_TRACKING] = undefined;
  return marks;
}

function withBundle(spec: CrdSpec, caBundle: string | undefined): CrdSpec {
  return caBundle === caBundleOf(spec) ? spec : withCaBundle(spec, caBundle);
}
