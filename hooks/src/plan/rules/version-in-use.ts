import type { CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { HelmRevision, Observed, ObservedCrd } from "../../model/observed.js";
import { listUsers } from "../../model/users.js";
import { droppedVersions } from "../course.js";

/** Rule 3: the dropped versions that must stay served. */
export function versionsInUse(
  { course, survey }: ObservedCrd,
  { revisions, self }: Observed,
): { versions: string[]; findings: Finding[] } {
  const uses = droppedVersions(course).flatMap((version) => {
    const users = survey?.versionsInUse.get(version);
    const naming = revisionsNaming(revisions ?? [], course.live.spec, version);
    const release = `Helm release ${self.namespace}/${self.release}`;
    const reasons = [
      users && {
        object: users.examples[0]?.split(" ")[0],
        cause: `another deployer sends ${listUsers(users)} at it`,
        remedy: "Move those manifests to a newer apiVersion. A later run then removes it.",
      },
      naming.length > 0 && {
        cause: `revision ${naming.join(", ")} of ${release} names it`,
        remedy: "Helm needs it to upgrade or roll back. It goes once those revisions have left the history.",
      },
      revisions === undefined && {
        cause: `the revisions of ${release} can't be read, and may name it`,
        remedy: `Let crdlift list Secrets in ${self.namespace}.`,
      },
    ];
    return reasons.flatMap((reason) => (reason ? [{ version, ...reason }] : []));
  });
  return {
    versions: [...new Set(uses.map(({ version }) => version))],
    findings: uses.map(({ version, cause, ...rest }) => {
      const message = `${version} stays served: ${cause}`;
      return { code: "version-in-use", severity: "warning", crd: course.name, message, ...rest };
    }),
  };
}

/** Helm looks up every kind in the revision that it leaves, and in the one that it rolls back to. */
export function revisionsNaming(revisions: readonly HelmRevision[], spec: CrdSpec, version = ""): number[] {
  const names = ({ apiVersion, kind }: HelmRevision["objects"][number]): boolean =>
    kind === spec.names.kind &&
    (version ? apiVersion === `${spec.group}/${version}` : apiVersion.startsWith(`${spec.group}/`));
  return revisions.filter(({ objects }) => objects.some(names)).map(({ number }) => number);
}
