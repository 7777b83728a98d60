import type { Finding } from "../../model/finding.js";
import { formatLocation } from "../../model/input-error.js";
import type { Release } from "../../model/release.js";

/** Either a misspelt name, or a CRD that has been retired: only the author can tell. */
export function migrationsUnused({ crds, migrations }: Release): Finding[] {
  return migrations
    .filter((migration) => !crds.some(({ crd }) => crd.metadata.name === migration.crd))
    .map(({ name, crd, location }) => ({
      code: "migration-unused",
      severity: "warning",
      crd,
      message: `is not shipped, so the migration ${name} (${formatLocation(location)}) does nothing`,
      remedy: "Correct its spec.crd, or remove it.",
    }));
}
