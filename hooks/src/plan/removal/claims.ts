import type { CrdSpec } from "../../model/crd.js";
import type { HelmRevision, Observed } from "../../model/observed.js";
import type { Owner } from "../../model/record.js";
import { describeIdentity } from "../../model/settings.js";
import { cleared, type Hold } from "./gate.js";

export function hiddenRevisions({ self }: Pick<Observed, "self">, mayDo: string): Hold {
  const release = `Helm release ${self.namespace}/${self.release}`;
  return {
    whose: "unknown",
    description: `the revisions of ${release} can't be read, and may ${mayDo}`,
    remedy: `Let crdlift list Secrets and ConfigMaps in ${self.namespace}, or name their namespace by --helm-storage-namespace (chart value crdlift.helmStorageNamespace).`,
    claimants: [release],
  };
}

/** Helm looks up every kind in the revision that it leaves, and in the one that it rolls back to. */
export function revisionsClaim(observed: Pick<Observed, "self" | "revisions">, spec: CrdSpec, version?: string): Hold {
  const { self, revisions } = observed;
  const it = version === undefined ? "its kind" : "it";
  if (revisions === undefined) return hiddenRevisions(observed, `name ${it}`);
  const names = ({ apiVersion, kind }: HelmRevision["objects"][number]): boolean =>
    kind === spec.names.kind &&
    (version ? apiVersion === `${spec.group}/${version}` : apiVersion.startsWith(`${spec.group}/`));
  const naming = revisions.filter(({ objects }) => objects.some(names)).map(({ number }) => number);
  if (naming.length === 0) return cleared(`no Helm revision names ${version ?? it}`);
  const release = `Helm release ${self.namespace}/${self.release}`;
  return {
    whose: "another",
    description: `revision ${naming.join(", ")} of ${release} names ${it}`,
    remedy: "Helm needs it to upgrade or roll back. It goes once those revisions have left the history.",
    claimants: [release],
  };
}

/** A record has only the digest of another owner's copy, so an older one may have anything that the CRD has. */
export function olderOwnersClaim(owners: readonly Owner[]): Hold {
  if (owners.length === 0) return cleared("no other owner has an older copy");
  return {
    whose: "unknown",
    description: `${owners.map(describeIdentity).join(", ")} still runs on an older copy, which may have it`,
    remedy: "It goes once that release has been upgraded or uninstalled.",
    claimants: owners.map((owner) => describeIdentity({ ...owner, appVersion: undefined })),
  };
}
