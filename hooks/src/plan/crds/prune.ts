import { progressOf } from "../../migration/progress.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { withoutFences } from "../fences/spec.js";
import { exactWrite } from "./crd-write.js";
import { crdNameOf } from "../../model/carried.js";
import { deployersOf, FLUX_HELM_MANAGER, isOurs } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import { objectName } from "../../model/kube.js";
import type { DepartedCrd, Observed } from "../../model/observed.js";
import { cleanupForbidden } from "../../model/refusals.js";
import { describeIdentity, sameHook } from "../../model/settings.js";
import { firstUser, listUsers } from "../../model/users.js";
import { revisionsClaim } from "../removal/claims.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { compareAppVersions } from "../assess/crd-state.js";
import { cleared, decideRemoval, type Evidence, type Hold } from "../removal/gate.js";
import { leaving } from "../objects/replaced.js";
import type { ScannedCrd } from "../objects/types.js";
import type { Step } from "../step.js";

/** A CRD that has left the release goes if nobody else has a claim on it, and it is empty. */
export function planDeparted(shipped: ScannedCrd[], context: PlanContext): Part[] {
  const { observed, settings } = context;
  const isRollback = settings.rollback || shipped.some(({ upgrade }) => upgrade.isRollback);
  return observed.departed.map((crd) => planPrune(crd, isRollback, context));
}

function planPrune(crd: DepartedCrd, isRollback: boolean, context: PlanContext): Part {
  const { observed, settings, history } = context;
  const { metadata, record, live, forbidden } = crd;
  const { name } = metadata;
  if (metadata.deletionTimestamp || hasTried(history, "prune", name)) return NOTHING;
  const mine = record.owners.find((owner) => sameHook(owner, observed.self));
  if (isRollback || (mine !== undefined && compareAppVersions(observed.self, mine) === -1)) {
    const message = "came with a later revision, and stays";
    return { steps: [], findings: [{ code: "newer-installed", severity: "info", crd: name, message }] };
  }
  if (forbidden) return { steps: [], findings: [cleanupForbidden(name)] };
  if (live === undefined) return NOTHING;

  const unretired: Hold = {
    whose: "unknown",
    description: "it is not among the retired CRDs, and may be managed elsewhere now",
    remedy: "Delete it by hand if nothing uses it.",
  };
  const owners = [
    ...ownerClaims(crd, observed),
    ...(settings.pruneOnlyRetired && !settings.retired?.includes(name) ? [unretired] : []),
  ];
  const verdict = decideRemoval([...owners, emptinessClaim(crd, context), revisionsClaim(observed, live.spec)]);
  if (verdict.kind === "remove") return pruning(crd, verdict.evidence);
  // An owner that only may be there is no reason to forget the CRD: the warning must come again.
  const isLetGo = owners.some((claim) => claim.whose === "another" || claim === unretired);
  return {
    steps: [...reopening(crd, context), ...(isLetGo ? disowning(name, context) : [])],
    findings: [crdInUse(name, "has left this release, and stays", verdict.holds[0])],
  };
}

export function pruning({ metadata: { name }, live }: DepartedCrd, evidence: Evidence): Part {
  if (live === undefined) return NOTHING;
  const step: Step = {
    wave: "finish",
    action: "prune",
    crd: name,
    live,
    evidence,
    description: "delete it: it is empty",
  };
  return { steps: [step], findings: [], backup: { crds: [live] } };
}

/** A run that was killed just before it deleted the CRD has left it closed. */
function reopening({ live, record }: DepartedCrd, { history }: PlanContext): Step[] {
  if (!live || isAsRecorded(live, record) || withoutFences(live.spec) === live.spec) return [];
  const draft = { record, progress: progressOf(record), vouches: false };
  const write = exactWrite({ ...live.metadata, live, spec: withoutFences(live.spec) }, draft, false, history);
  return [
    { wave: "prepare", action: "record", crd: live.metadata.name, description: "let it take objects again", write },
  ];
}

export function disowning(crd: string, { history }: PlanContext): Step[] {
  return hasTried(history, "disown", crd)
    ? []
    : [{ wave: "finish", action: "disown", crd, description: "stop owning it" }];
}

export function crdInUse(crd: string, lead: string, { description, object, remedy }: Hold): Finding {
  return { code: "crd-in-use", severity: "warning", crd, object, message: `${lead}: ${description}`, remedy };
}

/** Who else may ship a CRD. */
export function ownerClaims(
  { metadata, others }: DepartedCrd,
  { self, revisions }: Pick<Observed, "self" | "revisions">,
): Hold[] {
  const has = (whose: Hold["whose"], who: string): Hold => ({ whose, description: `${who} has it` });
  // Helm's own command writes a CRD from `crds/` once, unmarked, and never again.
  const isFluxHelm = metadata.managedFields?.some(({ manager }) => manager === FLUX_HELM_MANAGER);
  const deployers = deployersOf(metadata, self).filter(({ tool, isNamed }) => tool !== "Helm" || isNamed || isFluxHelm);
  const templates = revisions?.at(-1)?.objects ?? [];
  const isTemplated = templates.some(({ kind, name }) => kind === "CustomResourceDefinition" && name === metadata.name);
  return [
    others.length > 0 ? has("another", others.map(describeIdentity).join(", ")) : cleared("it has no other owner"),
    ...deployers.map((claim): Hold => {
      // A hand-over takes Argo CD's mark away, so one that is there says that the Application renders the CRD again.
      if (claim.whose === "another" || (isOurs(claim) && claim.tool === "Argo CD"))
        return has("another", claim.description);
      if (isOurs(claim)) return cleared(`${claim.description} is this release`);
      const remedy = "Delete it by hand if nothing ships it any more.";
      return { whose: "unknown", description: `${claim.description} has written it, and may still ship it`, remedy };
    }),
    ...(isTemplated ? [has("another", "the chart's templates/ folder")] : []),
  ];
}

/** A 404 on a list never means empty. The objects that this run is about to delete don't count. */
export function emptinessClaim({ metadata, objects }: DepartedCrd, { observed, history }: PlanContext): Hold {
  if (objects === undefined) {
    const remedy = "Serve one of its versions, or delete it by hand.";
    return { whose: "unknown", description: "its objects can't be listed, so it may have some", remedy };
  }
  const going = leaving(observed, history).filter((reference) => crdNameOf(reference) === metadata.name);
  const names = going.map((reference) => objectName({ metadata: reference }));
  const staying = objects.first.filter((object) => !names.includes(objectName({ metadata: object })));
  const count = objects.count - (objects.first.length - staying.length);
  if (count === 0) return cleared("it has no objects");
  const examples = staying.map((object) => {
    const held = object.finalizers?.length ? ` (finalizer ${object.finalizers.join(", ")})` : "";
    return objectName({ metadata: object }) + held;
  });
  return {
    whose: "another",
    description: `it has objects: ${listUsers({ count, examples })}`,
    object: firstUser({ examples }),
    remedy: "It can go once they have been deleted.",
  };
}
