import { namesWebhook, NO_CONVERSION, type Crd } from "../../model/crd.js";
import { toolOf } from "../../model/deployer.js";
import type { ManagedFieldsEntry } from "../../model/kube.js";
import { valueAt } from "../../model/path.js";
import type { CrdRecord } from "../../model/record.js";
import { specDigest } from "../../schema/normalise.js";
import { isAsRecorded } from "../../schema/recorded.js";

/** Rule 8: whether the live webhook is one that no release shipped, as when an operator adds it at run time. */
export function hasForeignWebhook({ metadata, spec }: Crd, record: CrdRecord | undefined): boolean {
  if (!namesWebhook(spec) || record?.source?.content === specDigest(spec)) return false;
  const ownersOf = (...path: string[]): ManagedFieldsEntry[] =>
    (metadata.managedFields ?? []).filter(({ fieldsV1 }) => valueAt(fieldsV1, ["f:spec", ...path]));
  const isDeployer = (entry: ManagedFieldsEntry): boolean => entry.manager === "crdlift" || toolOf(entry) !== undefined;
  // The group never changes, so it still belongs to whoever created the CRD.
  const creators = ownersOf("f:group");
  const isCreator = ({ manager }: ManagedFieldsEntry): boolean =>
    !creators.some(isDeployer) && creators.some((creator) => creator.manager === manager);
  return !ownersOf("f:conversion", "f:strategy").some((entry) => isDeployer(entry) || isCreator(entry));
}

/** Whether the live spec is the one that crdlift wrote, but for a webhook that somebody has added since. */
export function isIntact(live: Crd, record: CrdRecord | undefined): boolean {
  if (isAsRecorded(live, record)) return true;
  const bare = { ...live, spec: { ...live.spec, conversion: NO_CONVERSION } };
  return hasForeignWebhook(live, record) && isAsRecorded(bare, record);
}
