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
import { hasTried, NOTHING, type Part, type PlanContext } from "../context.js";
import { needsRewrite, nextStorage, type CrdUpgrade } from "../assess/crd-upgrade.js";
import { advance } from "./crd-write.js";
import { describePass } from "./describe.js";
import { bridgeAfterRollout } from "../specs/final.js";
import { isKeyedList } from "../assess/object-view.js";
import { storageSwitch } from "./record.js";
import type { Evidence } from "../removal/gate.js";
import { copyUntried, objectsUnwritable } from "../rules/object-unwritable.js";
import type { ObjectScan, ScannedCrd } from "../objects/scan.js";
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

/** Copies are for an operator that starts before `post` ends. A run of both phases with none to wait for needs none. */
export function copyPart(crd: ScannedCrd, bridges: boolean, { settings, history, observed }: PlanContext): Part {
  const { phase, waitFor, copyInPost = [] } = settings;
  const { name } = crd.upgrade;
  const isNeeded = phase === "pre" || (phase === "post" ? bridges : waitFor.length > 0);
  const pass = migrationPass(crd, "copy", observed);
  if (!isNeeded || !pass || hasTried(history, "copy", name)) return NOTHING;
  const objects = counted(crd.scan?.changes.copy ?? 0, "object");
  if (copyInPost.includes(name)) {
    const message = `the migrated fields of ${objects} are copied only in post, so the new operator starts without them`;
    return {
      steps: [],
      findings: phase === "post" ? [] : [{ code: "copy-deferred", severity: "info", crd: name, message }],
    };
  }
  return {
    steps: [{ wave: "prepare", action: "copy", crd: name, description: `copy migrated fields in ${objects}`, pass }],
    findings: [...objectsUnwritable(crd, "copy", true, observed), ...copyUntried(crd, observed)],
  };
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
  if (!migration && !relabels && !needsRewrite(upgrade)) return undefined;
  const pass = {
    ...(migration ?? passOver(upgrade, observed)),
    samples: scan?.samples,
    versions,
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
    { ...common, action: "trim-stored-versions", description: `remove ${old.join(", ")} from storedVersions`, live },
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
  const common = { wave: "prepare", crd: name } as const;
  const description = `put ${names.join(", ")} back, as objects are still stored in it`;
  const versions = [...names, storageVersion(live.spec).name];
  return [
    ...(missing.length > 0 ? [{ ...common, action: "bridge", description, write } as const] : []),
    { ...common, action: "mark-stored-versions", description: `add ${names.join(", ")} to storedVersions`, versions },
  ];
}

/** Once a list is keyed again, its items get their field managers back. */
export function ownershipSteps({ upgrade }: ScannedCrd, last: CrdWrite, { history, observed }: PlanContext): Step[] {
  const schema = schemaOf(storageVersion(last.spec));
  const lists = (progressOf(last.record).lists ?? []).map(parsePattern).filter((list) => isKeyedList(schema, list));
  if (lists.length === 0 || hasTried(history, "restore-owners", upgrade.name)) return [];
  const description = `give the items of ${lists.map(formatPath).join(", ")} back to their field managers`;
  const pass = { ...passOver(upgrade, observed), lists };
  return [{ wave: "ownership", action: "restore-owners", crd: upgrade.name, description, pass }];
}
