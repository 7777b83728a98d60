import pMap from "p-map";
import { InputError } from "../../model/input-error.js";
import { usableRecord } from "../../model/record.js";
import { sameRelease } from "../../model/settings.js";
import type { CrdUpgrade } from "../../plan/assess/types.js";
import type { LiveCrd } from "../../plan/commands/migrate.js";
import { assessLiveCrd, planMigrate } from "../../plan/planner.js";
import type { ScannedCrd } from "../../plan/objects/types.js";
import { RunBackup } from "../backup/run-backup.js";
import type { RunContext } from "../context.js";
import { observeAdmission } from "../observe/admission.js";
import { cannotListCrds, nothingObserved } from "../observe/lookup.js";
import { Namespaces } from "../observe/namespaces.js";
import { scanObjects, SCANS_AT_ONCE } from "../observe/objects.js";
import type { Lookup } from "../observe/resources.js";
import type { Operation } from "../run.js";

/** For the CRDs named; with none, for all those of the cluster, or else of the release. */
export function migrate(context: RunContext, lookup: Lookup, named: string[], all: boolean): Operation {
  const { cluster, settings, history } = context;
  const { crds, owners } = lookup;
  const { self } = owners;
  const namespaces = new Namespaces(cluster);
  let names = [...new Set(named)];
  const choose = (): string[] => {
    if (crds.listed === undefined) throw cannotListCrds();
    const chosen = [...crds.listed.values()].filter(
      (crd) => all || usableRecord(crd)?.owners.some((owner) => sameRelease(owner, self)),
    );
    if (chosen.length === 0 && !all)
      throw new InputError(`no CRD records the release ${self.namespace}/${self.release}`);
    return chosen.map(({ name }) => name);
  };
  const scan = async (name: string): Promise<LiveCrd<ScannedCrd>[]> => {
    const live = await crds.get(name);
    if (live === undefined && named.includes(name) && !history.seen.has(name))
      throw new InputError(`there is no CRD ${name}`);
    if (live === undefined) return [];
    history.seen.add(name);
    const { main, older } = assessLiveCrd(live, { self, settings, history });
    const scanOne = (upgrade: CrdUpgrade): Promise<ScannedCrd> => scanObjects(context, upgrade);
    return [{ main: await scanOne(main), older: await pMap(older, scanOne, SCANS_AT_ONCE) }];
  };
  return {
    name: "migrate",
    hasPhases: false,
    backup: new RunBackup(context, "upgrade"),
    async plan() {
      if (names.length === 0) names = choose();
      const scanned = (await pMap(names, scan, SCANS_AT_ONCE)).flat();
      const missingNamespaces = await namespaces.missing(
        scanned.flatMap(({ main }) => [...(main.scan?.namespaces.keys() ?? [])]),
      );
      const observed = {
        ...nothingObserved(self, cluster.now()),
        admission: await observeAdmission(cluster),
        missingNamespaces,
      };
      return planMigrate(scanned, { observed, settings, history });
    },
    refresh: () => crds.refresh(),
    admission: () => Promise.resolve([]),
  };
}
