import { admissionFor } from "../../model/admission.js";
import type { Finding } from "../../model/finding.js";
import type { MigrationMode } from "../../model/migration.js";
import type { Observed } from "../../model/observed.js";
import { copyInPostRemedy } from "../../model/refusals.js";
import { listUsers } from "../../model/users.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import type { ScannedCrd } from "../objects/types.js";

/** What a pass is known to fail on. Before the rollout that stops the upgrade; after it, the bridge stays. */
export function objectsUnwritable(
  crd: ScannedCrd,
  mode: MigrationMode,
  isCopy: boolean,
  observed: Observed,
): Finding[] {
  const { upgrade, scan } = crd;
  if (scan === undefined) return [];
  const severity = isCopy && !upgrade.isRollback ? "error" : "warning";
  const common = { severity, crd: upgrade.name } as const;
  const large = scan.tooLarge[mode];
  const tooLarge: Finding = {
    ...common,
    code: "object-too-large",
    object: large.examples[0],
    message: `${listUsers(large)} would be too large to store with both shapes`,
    remedy: isCopy ? copyInPostRemedy(upgrade.name) : "Make those objects smaller.",
  };
  const orphans = observed.missingNamespaces.flatMap((namespace): Finding[] => {
    const object = scan.namespaces.get(namespace);
    const message = "is still stored, but can't be written: its namespace is gone";
    const remedy = `Create the namespace ${namespace} again, and keep or delete what is left in it.`;
    return object ? [{ ...common, code: "namespace-missing", object, message, remedy }] : [];
  });
  return [...(large.count > 0 ? [tooLarge] : []), ...orphans];
}

/** Until the bridge is written, the server prunes the new path before any webhook sees it, so a dry run shows nothing. */
export function copyUntried({ upgrade }: ScannedCrd, { admission }: Observed): Finding[] {
  const { group, names } = upgrade.live.spec;
  const { mutating, validating } = admissionFor(
    admission.filter(({ isUnseen }) => !isUnseen),
    group,
    names.plural,
  );
  const controllers = [...mutating, ...validating];
  if (controllers.length === 0 || isWrittenForRelease(upgrade.state)) return [];
  const message = `${controllers.join(", ")} may refuse or strip the copied fields, which can't be tried before the bridge is written`;
  const remedy = `If so, pre stops with nothing lost. ${copyInPostRemedy(upgrade.name)}`;
  return [{ code: "copy-untried", severity: "warning", crd: upgrade.name, message, remedy }];
}
