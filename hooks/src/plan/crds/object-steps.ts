import { progressOf } from "../../migration/progress.js";
import { admissionFor } from "../../model/admission.js";
import { schemaOf, storageVersion, storedVersions, versionNamed } from "../../model/crd.js";
import { counted } from "../../model/finding.js";
import type { MigrationMode } from "../../model/migration.js";
import type { Observed } from "../../model/observed.js";
import { formatPath, parsePattern } from "../../model/path.js";
import { LEAST_SETTLE_MS } from "../../model/settings.js";
import type { Wave } from "../../model/step.js";
import { withStorage } from "../specs/bridge.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { needsRewrite, nextStorage } from "../assess/crd-upgrade.js";
import type { CrdUpgrade } from "../assess/types.js";
import { advance } from "./crd-write.js";
import { describePass } from "./describe.js";
import { bridgeAfterRollout } from "../specs/final.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import { endsOf } from "../fences/ends.js";
import { fencedIn } from "../fences/fences.js";
import { nodeAt } from "../../schema/walk.js";
import { isGranular } from "../assess/object-view.js";
import { storageSwitch } from "./record.js";
import type { Evidence } from "../removal/gate.js";
import { needlessSteps } from "../rules/migration-doubts.js";
import { copyUntried, objectsUnwritable } from "../rules/object-unwritable.js";
import type { ObjectScan, ScannedCrd } from "../objects/types.js";
import type { CrdWrite, ObjectPass, Step } from "../step.js";

export function passOver(upgrade: CrdUpgrade, { admission }: Pick<Observed, "admission">): ObjectPass {
  const { group, names } = upgrade.live.spec;
  return { upgrade, changesStatus: false, admission: admissionFor(admission, group, names.plural) };
}

/** Undefined when no object would change. */
export function migrationPass(
  { upgrade, scan }: ScannedCrd,
  mode: MigrationMode,
  observed: Observed,
): ObjectPass | undefined {
  if (!scan?.changes[mode]) return undefined;
  return { ...passOver(upgrade, observed), mode, changesStatus: scan.changesStatus, samples: scan.samples };
}

/**
 * Copies are for an operator that starts before `post` ends, which a fence may be holding up. A run of both phases with
 * none to wait for needs none.
 */
export function copyPart(crd: ScannedCrd, bridges: boolean, { settings, history, observed }: PlanContext): Part {
  const { phase, waitFor, copyInPost = [] } = settings;
  const { name, isRollback, state } = crd.upgrade;
  const waits = waitFor.length > 0 || (phase === "post" && !!observed.workloads?.length);
  const isNeeded = phase === "pre" || (phase === "post" && bridges) || (waits && !hasTried(history, "wait-rollout"));
  const planned = migrationPass(crd, "copy", observed);
  if (!planned || hasTried(history, "copy", name)) return NOTHING;
  // `plan` gives the verdict that `pre` will.
  const isAhead = phase === undefined && !isWrittenForRelease(state) && !copyInPost.includes(name);
  const unwritable = objectsUnwritable(crd, "copy", true, observed);
  if (!isNeeded)
    return {
      steps: [],
      findings: unwritable.filter(({ code }) => isAhead && (settings.previews || code === "namespace-missing")),
    };
  const pass = { ...planned, mayFail: (phase === "post" && !bridges) || (isRollback && isFenced(crd.upgrade)) };
  const objects = counted(crd.scan?.changes.copy ?? 0, "object");
  if (copyInPost.includes(name)) {
    const message = `the migrated fields of ${objects} are copied only in post, so the new operator starts without them`;
    return {
      steps: [],
      findings: phase === "post" ? [] : [{ code: "copy-deferred", severity: "info", crd: name, message }],
    };
  }
  const description = `copy migrated fields in ${objects}`;
  return {
    // Where the bridge puts some steps to sleep, the next plan has the copy for the others.
    steps: needlessSteps(crd).length > 0 ? [] : [{ wave: "prepare", action: "copy", crd: name, description, pass }],
    findings: pass.mayFail && !isRollback ? [] : [...unwritable, ...copyUntried(crd, observed)],
  };
}

/** Whether a fence keeps each value that has no copy yet from being erased by the other operator. */
function isFenced({ view }: CrdUpgrade): boolean {
  const sources = view?.migrator ? endsOf(view.migrator).filter(({ isSource }) => isSource) : [];
  return sources.every(
    ({ path }) => path[0] === "metadata" || (view && fencedIn(view.fenced).includes(formatPath(path))),
  );
}

/** The bridge has no default at either end of a move, and an object may have had its value only on read. */
export function earlyPinSteps({ upgrade, scan }: ScannedCrd, { history, observed }: PlanContext): Step[] {
  if (!scan?.defaulted.early || hasTried(history, "pin-defaults", upgrade.name)) return [];
  const pass = { ...passOver(upgrade, observed), pins: upgrade.view?.defaults.early, mayFail: upgrade.isRollback };
  return [{ wave: "pin", action: "pin-defaults", crd: upgrade.name, description: describePass(pass, scan), pass }];
}

/** What is left to do to the objects in `post`; undefined when nothing is. `staying` are the versions that will be left. */
export function postPass(
  crd: ScannedCrd,
  mode: MigrationMode,
  staying: string[],
  context: PlanContext,
): ObjectPass | undefined {
  const { upgrade, scan } = crd;
  const { observed } = context;
  const versions = [...new Set([storageVersion(upgrade.wanted).name, ...staying])];
  const migration = migrationPass(crd, mode, observed);
  const relabels = [...(scan?.lastWrites.keys() ?? [])].some((version) => !versions.includes(version));
  const pins =
    scan?.defaulted.late && !context.history.pinned.has(upgrade.name) ? upgrade.view?.defaults.late : undefined;
  if (!migration && !relabels && !pins && !needsRewrite(upgrade)) return undefined;
  const pass = {
    ...(migration ?? passOver(upgrade, observed)),
    samples: scan?.samples,
    versions,
    pins,
    post: { mode, versions },
  };
  return needsRewrite(upgrade) ? { ...pass, rewrite: rewriteOf(upgrade, context) } : pass;
}

export function rewriteOf(upgrade: CrdUpgrade, { observed, settings }: PlanContext): ObjectPass["rewrite"] {
  const version = nextStorage(upgrade);
  const switched = storageSwitch(upgrade, version, observed.now);
  const since = Math.min(Date.parse(switched?.since ?? "") || observed.now, observed.now + 1_000);
  const settled = since + Math.max(settings.settleMs, LEAST_SETTLE_MS);
  return { version, after: switched?.rewrittenTo, settled: settled > observed.now ? settled : undefined };
}

/** `evidence` is what lets a migration take the old values from the objects. */
export function passSteps(
  { upgrade, scan }: ScannedCrd,
  pass: ObjectPass,
  context: PlanContext,
  evidence?: Evidence,
): Step[] {
  const { name, bridge } = upgrade;
  const canRead = bridge.versions.some(({ served }) => served);
  if (!canRead || hasTried(context.history, "rewrite", name) || hasTried(context.history, "migrate", name)) return [];
  const steps: Step[] = pass.rewrite
    ? rewriteSteps(pass, "objects", scan, context)
    : [{ wave: "objects", action: "migrate", crd: name, description: describePass(pass, scan), pass }];
  return steps.map((step) => (pass.mode && "pass" in step && step.action !== "settle" ? { ...step, evidence } : step));
}

export function rewriteSteps(
  pass: ObjectPass,
  wave: Wave,
  scan: ObjectScan | undefined,
  { observed }: PlanContext,
): Step[] {
  const { name, live } = pass.upgrade;
  const common = { wave, crd: name };
  const { settled, version } = pass.rewrite ?? {};
  const wait = `wait ${counted(Math.ceil(((settled ?? 0) - observed.now) / 1_000), "second")} for writes begun before the switch`;
  const old = storedVersions(live).filter((stored) => stored !== version);
  return [
    ...(settled === undefined ? [] : [{ ...common, action: "settle", description: wait, pass } as const]),
    { ...common, action: "rewrite", description: describePass(pass, scan), pass },
    {
      ...common,
      action: "trim-stored-versions",
      description: `remove ${old.join(", ")} from storedVersions`,
      live: pass.upgrade.fenced,
    },
  ];
}

/** The write to the CRD that a pass needs first. */
export function switchSteps(crd: ScannedCrd, { post }: ObjectPass, context: PlanContext): Step[] {
  const { name, live, wanted } = crd.upgrade;
  const version = storageVersion(wanted).name;
  if (storageVersion(live.spec).name === version) return [];
  const write = advance(crd, withStorage(bridgeAfterRollout(crd.upgrade), version), { stage: "bridge", post }, context);
  return [{ wave: "switch", action: "switch-storage", crd: name, description: `switch storage to ${version}`, write }];
}

/** Somebody trimmed `storedVersions` too early, long ago, and every list now fails. Putting the version back cures that. */
export function strandedSteps(crd: ScannedCrd, context: PlanContext): Step[] {
  const { name, live } = crd.upgrade;
  const removed = context.history.stillStored.get(name);
  if (removed === undefined || hasTried(context.history, "mark-stored-versions", name)) return [];
  const names = removed.map((version) => version.name);
  const missing = removed.filter((version) => !versionNamed(live.spec, version.name));
  const spec = { ...live.spec, versions: [...live.spec.versions, ...missing.map((at) => ({ ...at, served: false }))] };
  const write = advance(crd, spec, { stage: "bridge" }, context);
  const common = { wave: "prepare", crd: name, leadsOn: true } as const;
  const description = `put ${names.join(", ")} back, as objects are still stored in it`;
  const versions = [...names, storageVersion(live.spec).name];
  return [
    ...(missing.length > 0 ? [{ ...common, action: "bridge", description, write } as const] : []),
    { ...common, action: "mark-stored-versions", description: `add ${names.join(", ")} to storedVersions`, versions },
  ];
}

/** After the final CRD: the items of a list that is now keyed get its field managers, and notes that steps have run go. */
export function tidySteps({ upgrade }: ScannedCrd, last: CrdWrite, { history, observed }: PlanContext): Step[] {
  const schema = schemaOf(storageVersion(last.spec));
  const progress = progressOf(last.record);
  const lists = (progress.lists ?? []).map(parsePattern).filter((list) => isGranular(nodeAt(schema, list)));
  const notes = last.record.stage === "bridge" ? [] : (progress.notes ?? []).map(parsePattern);
  if (lists.length + notes.length === 0 || hasTried(history, "tidy", upgrade.name)) return [];
  const description =
    lists.length > 0
      ? `give the items of ${lists.map(formatPath).join(", ")} to their field managers`
      : "remove crdlift's notes from its objects";
  const pass = { ...passOver(upgrade, observed), tidies: { lists, notes } };
  return [{ wave: "tidy", action: "tidy", crd: upgrade.name, description, pass }];
}
