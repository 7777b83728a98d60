import { versionNamed, type CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { Observed } from "../../model/observed.js";
import { droppedVersions } from "../assess/crd-upgrade.js";
import type { CrdUpgrade } from "../assess/types.js";

/** The garbage collector looks an owner up by the version that its dependent names. */
export function versionsUnserved(upgrade: CrdUpgrade, final: CrdSpec, { versionUses }: Observed): Finding[] {
  return droppedVersions(upgrade)
    .filter((version) => !versionNamed(final, version)?.served)
    .map((version): Finding => {
      const common = { code: "version-unserved", crd: upgrade.name };
      const { users = [], unseen = [] } = versionUses.get(`${upgrade.name}/${version}`) ?? {};
      if (users.length + unseen.length === 0)
        return { ...common, severity: "info", message: `${version} stops being served` };
      return {
        ...common,
        severity: "warning",
        message: `${version} stops being served, although ${[...users, ...unseen].join("; ")}`,
        remedy:
          "Its clients must move to a served version. Objects whose ownerReferences name it are no longer garbage-collected.",
      };
    });
}
