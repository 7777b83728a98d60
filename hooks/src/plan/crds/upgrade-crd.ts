import { crdNameOf } from "../../model/carried.js";
import {
  describeWebhook,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionNamed,
  type CrdSpec,
} from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { MigrationMode } from "../../model/migration.js";
import type { Pattern } from "../../model/path.js";
import type { Wave } from "../../model/step.js";
import { caBundleOf, specDigest } from "../../schema/normalise.js";
import { specTakesAway, withStorage } from "../specs/bridge.js";
import { finalCa } from "../specs/ca-bundle.js";
import { olderOwnersClaim } from "../removal/claims.js";
import { type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { endsWithWebhook } from "../assess/conversion-state.js";
import { planConversion } from "./conversion-steps.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import { needsRewrite } from "../assess/crd-upgrade.js";
import { olderOwners } from "../assess/older-owners.js";
import type { CrdUpgrade } from "../assess/types.js";
import { advance, differs, differsFromLive } from "./crd-write.js";
import { describeChange } from "./describe.js";
import { statusesAtEnd } from "../assess/due-steps.js";
import { planEarlyStorage } from "./early-storage.js";
import { bridgeAfterRollout, finalSpec } from "../specs/final.js";
import { fencingFor, finalFencing } from "../fences/choose.js";
import { withSeals } from "../fences/spec.js";
import { inUse, type InUse } from "../removal/in-use.js";
import * as objects from "./object-steps.js";
import { isRollingOut, type Advance } from "./record.js";
import { cleared, decideRemoval } from "../removal/gate.js";
import { defaultChanged } from "../rules/default-changed.js";
import { migrationAmbiguous, needlessSteps } from "../rules/migration-doubts.js";
import { migrationsIrreversible } from "../rules/migration-irreversible.js";
import { migrationUnfinished } from "../rules/migration-unfinished.js";
import { objectsUnwritable } from "../rules/object-unwritable.js";
import { unchecked } from "../rules/unchecked.js";
import { versionsUnserved } from "../rules/version-unserved.js";
import type { ScannedCrd } from "../objects/types.js";
import type { CrdWrite, ObjectPass, Step } from "../step.js";

/** Where an upgrade of one CRD ends, and what lies between the bridge and there. */
interface Route {
  kept: InUse;
  final: CrdSpec;
  end: Advance;
  pass?: ObjectPass;
  middle: Step[];
  findings: Finding[];
}

const WHOLE_OBJECT: Pattern = [];

/** The steps for a CRD whose shipped copy is ahead of the live one. */
export function upgradeCrd(crd: ScannedCrd, context: PlanContext): Part {
  const stranded = objects.strandedSteps(crd, context);
  if (stranded.length > 0) return { steps: stranded, findings: [] };
  const route = routeOf(crd, context);
  const { kept, pass, final } = route;
  const part = needsBridge(crd, route, context) ? bridged(crd, route, context) : direct(crd, route, context);
  const isCopied = part.steps.some(({ action }) => action === "copy");
  const unwritable = pass?.mode && !isCopied ? objectsUnwritable(crd, pass.mode, false, context.observed) : [];
  const changes = specDigest(final) !== specDigest(crd.upgrade.live.spec);
  return {
    steps: [...objects.earlyPinSteps(crd, context), ...part.steps, ...rolledOutSteps(crd, part.steps, context)],
    findings: [
      ...kept.findings,
      ...route.findings,
      ...defaultChanged(crd),
      ...unchecked(crd),
      ...migrationAmbiguous(crd),
      ...migrationsIrreversible(crd),
      ...unwritable,
      ...part.findings,
    ],
    backup: pass || part.steps.some((step) => "write" in step) ? backupFor(crd, pass, changes) : undefined,
  };
}

function routeOf(crd: ScannedCrd, context: PlanContext): Route {
  const { upgrade } = crd;
  const { name, wanted, due, view, conversion } = upgrade;
  const kept = inUse(crd, context);
  const final = finalSpec(upgrade, kept.fields, kept.versions);
  const servesBridge = kept.versions.length > 0 && !usesWebhook(final);
  const oldValues = decideRemoval([olderOwnersClaim(olderOwners(upgrade)), cleared("a shipped migration names them")]);
  const mode: MigrationMode = oldValues.kind === "keep" ? "copy" : servesBridge ? "bothShapes" : "finish";
  const evidence = oldValues.kind === "remove" ? oldValues.evidence : undefined;
  const staying = final.versions.map(({ name }) => name);
  const early = planEarlyStorage(crd, context);
  const converting = planConversion(crd, context);
  // What is left to do to the objects shows once they have been stored again.
  const pass =
    conversion.storeAs === storageVersion(wanted).name ? undefined : objects.postPass(crd, mode, staying, context);
  const passing = pass ? objects.passSteps(crd, pass, context, evidence) : [];
  const switching = pass && passing.length > 0 ? objects.switchSteps(crd, pass, context) : [];
  const awaitsStatus = switching.length === 0 && (pass !== undefined || kept.rest.kind === "keep");
  const status = awaitsStatus ? statusSteps(crd, context) : [];
  const retained = mode === "copy" ? [WHOLE_OBJECT] : kept.fields;
  const statuses = view?.migrator && statusesAtEnd(due, retained, servesBridge, schemaOf(storageVersion(wanted)));
  const goesOn = [...(statuses?.values() ?? [])].includes("syncing");
  // A step can go on for an older owner although the schema keeps nothing for it.
  const stage = final === wanted && !goesOn ? "final" : "kept";
  const post = goesOn ? { mode, versions: staying } : undefined;
  const dropsOldCa = !hasTried(context.history, "wait-webhook", `${name} CA`);
  const fence = finalFencing(upgrade, final, mode === "copy" || !!crd.scan?.blocked.length) ?? "none";
  const end: Advance = { stage, kept: kept.recorded, statuses, post, dropsOldCa, fence };
  const middle = [...early.steps, ...converting.steps, ...status, ...switching, ...passing];
  return { kept, final, end, pass, middle, findings: [...early.findings, ...converting.findings] };
}

/** A new `/status` comes as soon as the old operator has gone, since the work on objects may take long, or not end. */
function statusSteps(crd: ScannedCrd, context: PlanContext): Step[] {
  const { name, bridge, wanted } = crd.upgrade;
  const gains = bridge.versions.filter(
    (at) => !at.subresources?.status && versionNamed(wanted, at.name)?.subresources?.status,
  );
  if (gains.length === 0) return [];
  const description = `serve /status in ${gains.map((version) => version.name).join(", ")}`;
  const write = advance(crd, bridgeAfterRollout(crd.upgrade), { stage: "bridge" }, context);
  return [{ wave: "switch", action: "serve-status", crd: name, description, write }];
}

/** When nothing is taken away, or no operator and no object is there to notice, the bridge is the final CRD. */
function needsBridge({ upgrade }: ScannedCrd, { kept, final, pass, middle }: Route, context: PlanContext): boolean {
  const { name, live, state, earlier, view } = upgrade;
  if (pass || middle.length > 0 || earlier || changesCa(upgrade, final)) return true;
  const { settings, observed } = context;
  const { shipped, departed } = observed.resources;
  const carries = [...shipped, ...departed].some(({ reference }) => reference && crdNameOf(reference) === name);
  const mayHaveOperator = settings.phase !== undefined || observed.workloads?.length !== 0;
  if (!mayHaveOperator && !carries && kept.rest.kind !== "keep") return false;
  const migrates = view?.migrator !== undefined && (!isWrittenForRelease(state) || isRollingOut(upgrade));
  return migrates || (specDigest(final) !== specDigest(live.spec) && specTakesAway(live.spec, final));
}

function direct(crd: ScannedCrd, route: Route, context: PlanContext): Part {
  const { upgrade } = crd;
  const { final, end, kept } = route;
  const write = advance(crd, final, end, context);
  const owners = objects.tidySteps(crd, write, context);
  if (!differsFromLive(write, upgrade)) return { steps: owners, findings: [] };
  const change = describeChange(upgrade.live.spec, write.spec);
  const evidence = kept.rest.kind === "remove" && crd.scan ? kept.rest.evidence : undefined;
  const common = { crd: upgrade.name, write };
  // Between the phases, the old operator may still be running.
  const seal = sealSteps(crd, route, context);
  const step: Step =
    upgrade.state.kind === "bridged" || seal.length > 0
      ? { ...common, wave: "finish", action: "finalize", description: describeFinal(change), evidence }
      : change
        ? { ...common, wave: "prepare", action: "apply", description: change, evidence }
        : { ...common, wave: "prepare", action: "record", description: "record this release" };
  return {
    steps: [...seal, step, ...verifySteps(crd, upgrade.live.spec, final, step.wave), ...owners],
    findings: versionsUnserved(upgrade, final, context.observed),
  };
}

function bridged(crd: ScannedCrd, route: Route, context: PlanContext): Part {
  const { upgrade } = crd;
  const { name, live, bridge, record, state } = upgrade;
  const { kept, final, end, pass, middle } = route;
  const stays = record && isWrittenForRelease(state) && !needsRewrite(upgrade) ? record : undefined;
  const start = { stage: stays?.stage ?? "bridge", kept: stays?.kept, post: stays?.progress?.post };
  const fence = fencingFor(upgrade, context.settings.phase, crd.scan?.sent) ?? "none";
  const first = advance(crd, bridge, { ...start, fence }, context);
  const change = describeChange(live.spec, first.spec);
  const opening: Step[] = [];
  if (differsFromLive(first, upgrade)) {
    const what = change ?? (caBundleOf(first.spec) === caBundleOf(live.spec) ? undefined : "trust the new CA too");
    const description = what ? `bridge: ${what}` : "record this release";
    const leadsOn = needlessSteps(crd).length > 0;
    opening.push({
      wave: "prepare",
      action: what ? "bridge" : "record",
      crd: name,
      description,
      write: first,
      leadsOn,
    });
  }
  const copies = objects.copyPart(crd, change !== undefined, context);
  const steps = [...opening, ...copies.steps, ...middle];
  const { findings } = copies;
  if (pass && middle.every(({ wave }) => wave !== "objects")) {
    return { steps, findings: [...findings, ...migrationUnfinished(crd, context)] };
  }
  // A write that changes what can be read is followed by another plan, which decides anew.
  if (kept.rest.kind === "keep" && change === undefined && middle.length === 0) return { steps, findings };
  const last = advance(crd, final, end, context);
  const owners = objects.tidySteps(crd, last, context);
  if (!(opening.length > 0 ? differs(last, first) : differsFromLive(last, upgrade))) {
    return { steps: [...steps, ...owners], findings };
  }
  const before = withStorage(bridgeAfterRollout(upgrade), storageVersion(final).name);
  const description = describeFinal(describeChange(before, final));
  const evidence = kept.rest.kind === "remove" ? kept.rest.evidence : undefined;
  steps.push(...sealSteps(crd, route, context), {
    wave: "finish",
    action: "finalize",
    crd: name,
    description,
    write: last,
    evidence,
  });
  return {
    steps: [...steps, ...caSteps(crd, route, last, context), ...verifySteps(crd, before, final, "finish"), ...owners],
    findings: [...findings, ...versionsUnserved(upgrade, final, context.observed)],
  };
}

/** A write to a CRD can't depend on its objects. So what is to go is closed first, and the next plan has the last look. */
function sealSteps(crd: ScannedCrd, { final, end }: Route, context: PlanContext): Step[] {
  const { upgrade } = crd;
  const open = withStorage(bridgeAfterRollout(upgrade), storageVersion(final).name);
  const spec = upgrade.view?.narrows ? withSeals(open, final) : undefined;
  if (spec === undefined) return [];
  const write = advance(
    crd,
    spec,
    { stage: "bridge", post: upgrade.record?.progress?.post, fence: end.fence },
    context,
  );
  const description = "close what is to go to new values";
  return specDigest(write.spec) === specDigest(upgrade.fenced.spec)
    ? []
    : [{ wave: "seal", action: "seal", crd: upgrade.name, description, write }];
}

function changesCa({ live, shipped }: CrdUpgrade, final: CrdSpec): boolean {
  return usesWebhook(live.spec) && usesWebhook(final) && finalCa(shipped.crd, live.spec) !== caBundleOf(live.spec);
}

/** A pod that was not restarted may serve its old certificate for a while yet. */
function caSteps(crd: ScannedCrd, { final, end }: Route, { name, spec }: CrdWrite, context: PlanContext): Step[] {
  if (!end.dropsOldCa || !changesCa(crd.upgrade, final)) return [];
  const undo = advance(crd, final, { ...end, dropsOldCa: false }, context);
  const message = `still trusts its previous CA, since the shipped one doesn't verify ${describeWebhook(final)}`;
  const remedy = "The next upgrade takes it out, once the webhook's pods have their new certificate.";
  const warning = { code: "conversion-kept", severity: "warning", crd: name, message, remedy } as const;
  const description = "check that the new CA verifies the conversion webhook";
  const step = { crd: name, fingerprint: `${name} CA`, description, spec, undo, warning };
  return [{ ...step, wave: "finish", action: "wait-webhook", patience: "brief" }];
}

function verifySteps({ upgrade }: ScannedCrd, before: CrdSpec, after: CrdSpec, wave: Wave): Step[] {
  if (after.versions.length >= before.versions.length) return [];
  const description = "check that every object can be read";
  return [{ wave, action: "verify", crd: upgrade.name, description, before, after }];
}

/** The other owners keep what this release's old operator used until the record says that it has gone. */
function rolledOutSteps(crd: ScannedCrd, steps: Step[], context: PlanContext): Step[] {
  const last = steps.findLast((step) => "write" in step);
  const { upgrade } = crd;
  if (!isRollingOut(upgrade) || hasTried(context.history, "wait-rollout") || (last && last.wave !== "prepare"))
    return [];
  const write = last?.write ?? advance(crd, upgrade.live.spec, { stage: upgrade.record?.stage ?? "bridge" }, context);
  const owners = write.record.owners.map((owner) => (upgrade.others.includes(owner) ? owner : upgrade.me));
  const description = "record that the operator has rolled out";
  return [
    {
      wave: "finish",
      action: "record",
      crd: upgrade.name,
      description,
      write: { ...write, record: { ...write.record, owners } },
    },
  ];
}

function describeFinal(change: string | undefined): string {
  return change ? `final: ${change}` : "record that the upgrade is complete";
}

/** Rule 6. A storage rewrite that changes no content needs none. */
function backupFor(
  { upgrade, scan, unreadable }: ScannedCrd,
  pass: ObjectPass | undefined,
  changes: boolean,
): Part["backup"] {
  const { live, wanted, view, state, conversion, record } = upgrade;
  const isConverted = record?.trial !== undefined || usesWebhook(live.spec) !== endsWithWebhook(conversion);
  const all = (isConverted || conversion.storeAs !== undefined) && needsRewrite(upgrade) && !unreadable;
  const narrows = view ? view.narrows : specTakesAway(live.spec, wanted);
  if (!all && pass?.mode === undefined && !(narrows && (changes || !isWrittenForRelease(state)))) return undefined;
  // A conversion may drop what only the newer version has, so objects are saved as they are stored.
  const stored = storedVersions(live).find(
    (name) => name !== conversion.storeAs && versionNamed(live.spec, name)?.served,
  );
  const asStored = view &&
    conversion.storeAs &&
    stored && { ...view, version: stored, target: undefined, migrator: undefined };
  const searched = asStored ? { ...upgrade, view: asStored } : upgrade;
  return { crds: [live], searches: all || scan?.atRisk.count ? [{ upgrade: searched, all }] : [] };
}
