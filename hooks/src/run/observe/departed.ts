import pMap from "p-map";
import { isApiError } from "../../cluster/errors.js";
import type { DepartedCrd } from "../../model/observed.js";
import { usableRecord, type CrdRecord } from "../../model/record.js";
import { sameHook } from "../../model/settings.js";
import { FEW_AT_ONCE } from "../pool.js";
import { countObjects } from "./objects.js";
import type { Lookup } from "./resources.js";

/** The CRDs whose record `isWanted` picks, with what decides whether they can be deleted. */
export function observeOwned(
  { cluster, crds, owners }: Lookup,
  isWanted: (name: string, record: CrdRecord) => boolean,
): Promise<DepartedCrd[]> {
  const owned = [...(crds.listed?.values() ?? [])].flatMap((metadata) => {
    const record = usableRecord(metadata);
    return record && isWanted(metadata.name, record) ? [{ metadata, record }] : [];
  });
  return pMap(
    owned,
    async ({ metadata, record }) => {
      const others = await owners.others(record);
      try {
        const live = await crds.get(metadata.name);
        const objects = live && (await countObjects(cluster, live));
        return {
          metadata: live?.metadata ?? metadata,
          record: usableRecord(live?.metadata ?? metadata) ?? record,
          others,
          live,
          objects,
        };
      } catch (error) {
        if (isApiError(error, 403)) return { metadata, record, others, forbidden: true };
        throw error;
      }
    },
    FEW_AT_ONCE,
  );
}

export function observeDeparted(lookup: Lookup, shipped: ReadonlySet<string>): Promise<DepartedCrd[]> {
  const { self } = lookup.owners;
  return observeOwned(
    lookup,
    (name, record) => !shipped.has(name) && record.owners.some((owner) => sameHook(owner, self)),
  );
}
