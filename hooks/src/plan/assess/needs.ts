import { usesWebhook } from "../../model/crd.js";
import type { Observed } from "../../model/observed.js";
import type { Release } from "../../model/release.js";
import type { Settings } from "../../model/settings.js";
import { isAhead, isWrittenForRelease } from "./crd-state.js";
import { droppedVersions, needsRewrite } from "./crd-upgrade.js";
import type { Assessment } from "./types.js";
import { isRollingOut } from "../crds/record.js";

/** The facts that are dear to gather, and that this plan can't be made without. */
export interface Needs {
  /** Texts by which the objects of Helm's revisions that matter are found. */
  mentions: string[];
  /** The groups in which a CRD is to get a name that it lacks. */
  groups: string[];
  /** Whether anything may be left to do, for which admission and the operator's workloads matter. */
  hasWork: boolean;
}

export function factsNeeded(
  release: Release,
  { missing, present }: Assessment,
  { departed, resources }: Pick<Observed, "departed" | "resources">,
  { phase, waitFor }: Settings,
): Needs {
  const templated = present.filter(
    (upgrade) =>
      isAhead(upgrade.state) &&
      ((phase === "pre" && upgrade.view?.needs === "bodies") ||
        upgrade.view?.migrator ||
        droppedVersions(upgrade).length > 0),
  );
  const renamed = present.filter(({ live, wanted, state }) => {
    const gainsShortName = wanted.names.shortNames?.some((name) => !live.spec.names.shortNames?.includes(name));
    return !isWrittenForRelease(state) && (gainsShortName || wanted.names.singular !== live.spec.names.singular);
  });
  const isOpen = present.some(
    (upgrade) =>
      upgrade.state.kind !== "current" ||
      needsRewrite(upgrade) ||
      usesWebhook(upgrade.live.spec) ||
      isRollingOut(upgrade) ||
      upgrade.record?.progress?.lists ||
      upgrade.record?.progress?.notes,
  );
  const others = [missing, departed, release.resources ?? [], resources.inventory, waitFor];
  return {
    mentions: [
      ...templated.map(({ live }) => `${live.spec.group}/`),
      ...departed.flatMap(({ metadata, live }) => [metadata.name, ...(live ? [`${live.spec.group}/`] : [])]),
      ...resources.departed.map(({ reference }) => reference.name),
    ],
    groups: [...new Set([...missing, ...renamed].map(({ wanted }) => wanted.group))],
    hasWork: isOpen || others.some(({ length }) => length > 0),
  };
}
