import { savedFinder } from "../../migration/items.js";
import type { Witness } from "../../migration/facts.js";
import { fieldPathOf, ownsField } from "../../migration/ownership.js";
import { deployerEntries, isOurs, lastApplied, type DeployerClaim } from "../../model/deployer.js";
import { fingerprint } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { anyIndex, expand, formatPath, valueAt, type Path } from "../../model/path.js";
import { declares } from "../../schema/walk.js";
import type { ObjectView } from "../assess/types.js";
import { itemsSeen } from "../fences/cel.js";
import { MARKER } from "../fences/ends.js";
import { fencedIn } from "../fences/fences.js";
import { isMarked } from "../fences/marks.js";

export interface ObjectWitness extends Witness {
  /** Whether a deployer has this path in its source. */
  isDeployed(path: Path): boolean;
}

/** What an object's marker, its managedFields and its manifests show of how it has been written. */
export function witnessOf(stored: KubeObject, deployers: DeployerClaim[], view: ObjectView): ObjectWitness {
  const { metadata } = stored;
  const applied = lastApplied(metadata);
  const appliers = (metadata.managedFields ?? []).filter(
    ({ operation, subresource }) => operation === "Apply" && !subresource,
  );
  const own = deployers.length > 0 && deployers.every(isOurs) ? deployers : [];
  const owns = (entries: ManagedFieldsEntry[], path: Path): boolean =>
    entries.length > 0 &&
    entries.some((entry) => ownsField(entry, fieldPathOf(stored, path, view.migrator?.bridge ?? view.old)));
  const names = (manifest: KubeObject | undefined, path: Path): boolean => expand(manifest, anyIndex(path)).length > 0;
  const isDeployed = (path: Path): boolean =>
    deployers.length > 0 && (applied ? names(applied as KubeObject, path) : owns(deployerEntries(metadata), path));
  const isApplied = (path: Path): boolean => names(applied as KubeObject, path) || owns(appliers, path);
  const saved = view.saved?.(metadata.uid ?? "") ?? [];
  let isAsLeft: boolean | undefined;
  return {
    saved,
    isAsLeft: () => (isAsLeft ??= !!view.finished?.size && view.finished.has(targetsFingerprint(stored, view))),
    isDeployed,
    isSent: (path) => isApplied(path) || (own.length > 0 && isDeployed(path)),
    mayBePart: (path) =>
      declares(view.fenced, [MARKER]) && !isMarked(stored, path) && !isApplied(path) && !isDeployed(path),
    isWithdrawn(gone, left) {
      const manifest = view.isDeployed && own.length > 0 ? view.manifestOf?.(stored) : undefined;
      if (manifest) return !names(manifest, gone) && !names(manifest, left);
      // Helm 3 patches only what has changed, so its field set says nothing of a value that was there already.
      const isBlind = own.some(({ tool }) => tool === "Helm") && appliers.length === 0 && !applied;
      const isSure = isMarked(stored, gone) || (!!view.isDeployed && own.some(({ tool }) => tool === "Argo CD"));
      return isSure && !isBlind && !isApplied(gone) && !isApplied(left);
    },
    recover({ steps }, source) {
      const pattern = anyIndex(source);
      const isSeen = source.every((key) => typeof key !== "number" || key < itemsSeen(pattern));
      // No typed update drops a label or an annotation.
      if (
        source[0] === "metadata" ||
        isMarked(stored, source) ||
        (isSeen && fencedIn(view.fenced).includes(formatPath(pattern)))
      )
        return undefined;
      const [step] = steps;
      const entries = saved.filter((entry) => entry.step === step?.id);
      return step && savedFinder(entries, stored, [step.path, step.target ?? []], view.old)(source)?.before;
    },
  };
}

export function targetsFingerprint(object: KubeObject, { migrator }: ObjectView): number {
  const paths = (migrator?.stages ?? []).flatMap(({ slots }) => slots).flatMap(({ target }) => expand(object, target));
  return fingerprint([object.metadata.uid, paths.map((path) => [path, valueAt(object, path)])]);
}
