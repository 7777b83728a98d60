import { describeReference, sameObject, type CarriedReference, type ObjectReference } from "../../model/carried.js";
import { schemaOf, versionNamed } from "../../model/crd.js";
import { isOurs } from "../../model/deployer.js";
import { hasError } from "../../model/finding.js";
import { splitApiVersion, type KubeObject } from "../../model/kube.js";
import type { HelmRevision, Observed } from "../../model/observed.js";
import type { RunHistory } from "../../model/run-history.js";
import type { Settings } from "../../model/settings.js";
import { fateOf, isApplied, markedManifest } from "../resources/carried.js";
import { hasTried } from "../../model/run-history.js";
import type { CrdUpgrade } from "../assess/types.js";
import { judgeManifest } from "./judge.js";
import { sendersOf } from "./migrated-object.js";
import type { IsReplaced } from "./types.js";

type Known = Pick<Observed, "self" | "resources" | "revisions" | "isUninstall">;

/** The carried objects that this run has yet to delete. */
export function leaving(known: Known, history: RunHistory): CarriedReference[] {
  return known.resources.departed
    .filter((resource) => fateOf(resource, known)?.kind === "remove")
    .map(({ reference }) => reference)
    .filter((reference) => !hasTried(history, "delete-resource", describeReference(reference)));
}

/** Rule 4's exception. It lapses once the object has had its turn, so the final CRD is made from what is really there. */
export function replacedIn(upgrade: CrdUpgrade, known: Known, settings: Settings, history: RunHistory): IsReplaced {
  const { self, resources, revisions } = known;
  const { phase, beforeHelm } = settings;
  const applying = resources.shipped.flatMap(({ object, reference, live }) =>
    reference && !isApplied(markedManifest(object, reference, self), live) ? [reference] : [],
  );
  const pending = applying.filter((reference) => !hasTried(history, "apply-resource", describeReference(reference)));
  const carried = [...pending, ...leaving(known, history)];
  const next = revisions?.at(-1)?.status.startsWith("pending") ? revisions.at(-1) : undefined;
  return (object) => {
    const reference = { apiVersion: object.apiVersion, kind: object.kind, ...object.metadata };
    if (carried.some((other) => sameObject(other, reference))) return true;
    const tools = (phase === "pre" || beforeHelm ? sendersOf(object.metadata, self) : [])
      .filter(isOurs)
      .map(({ tool }) => tool);
    if (tools.length === 0 || (tools.includes("crdlift") && !tools.includes("Argo CD"))) return false;
    // What Argo CD, or a Helm that has yet to run, is about to send can't be seen from here. `post` judges it.
    return (
      tools.includes("Argo CD") ||
      beforeHelm === true ||
      revisions === undefined ||
      (next !== undefined && helmReplaces(upgrade, reference, next, revisions))
    );
  };
}

function helmReplaces(upgrade: CrdUpgrade, object: ObjectReference, next: HelmRevision, all: HelmRevision[]): boolean {
  const isIt = (other: ObjectReference): boolean => sameObject(other, object, upgrade.self.namespace);
  const templated = next.objects.find(isIt);
  if (templated === undefined) return all.at(-2)?.objects.some(isIt) ?? false;
  const manifest: KubeObject | undefined = templated.manifest;
  const version = versionNamed(upgrade.shipped.crd.spec, splitApiVersion(templated.apiVersion).version);
  return (
    manifest !== undefined &&
    version !== undefined &&
    !hasError(judgeManifest(manifest, schemaOf(version), upgrade.view?.kubernetes))
  );
}
