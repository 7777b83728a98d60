import type { Cluster } from "../cluster/cluster.js";
import { ignoring } from "../cluster/errors.js";
import { CONFIG_MAPS, pathOf } from "../cluster/paths.js";
import { put } from "../cluster/put.js";
import { parseObject } from "../model/json.js";
import type { CarriedReference } from "../model/carried.js";
import type { Identity } from "../model/settings.js";
import { isInventory } from "../model/stored-validators.js";
import { Halt, OWN_LABELS, ownName } from "./context.js";

const KEY = "record.json";

/** What a release has carried, from the ConfigMap that crdlift keeps for it. */
export async function readInventory(cluster: Cluster, me: Identity): Promise<CarriedReference[]> {
  if (me.release === undefined) return [];
  const target = { namespace: me.namespace, name: ownName("record", me) };
  const configMap = await cluster.get<{ data?: Record<string, string> }>(pathOf(CONFIG_MAPS, target));
  if (configMap === undefined) return [];
  const stored: unknown = parseObject(configMap.data?.[KEY]);
  if (isInventory(stored)) return (stored as { resources: CarriedReference[] }).resources;
  const finding = {
    code: "record-unreadable",
    severity: "error",
    object: `ConfigMap ${target.namespace}/${target.name}`,
    message: "is damaged, or in a later format",
    remedy: "Use a later crdlift, or delete it: resources that have left the release then stay.",
  } as const;
  throw new Halt("refused", [finding]);
}

export async function writeInventory(cluster: Cluster, me: Identity, resources: CarriedReference[]): Promise<void> {
  const target = { namespace: me.namespace, name: ownName("record", me) };
  if (resources.length === 0) {
    await cluster.request({ method: "DELETE", path: pathOf(CONFIG_MAPS, target) }).catch(ignoring(404));
    return;
  }
  const data = { [KEY]: JSON.stringify({ format: 1, release: me.release, scope: me.scope, resources }) };
  await put(cluster, CONFIG_MAPS, { metadata: { ...target, labels: OWN_LABELS }, data });
}
