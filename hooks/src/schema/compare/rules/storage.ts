import { storageVersion } from "../../../model/crd.js";
import { safe, type CrdRule } from "../change.js";

/** Safe in itself. What the stored objects would lose shows when the two versions' schemas are compared. */
export const storage: CrdRule = {
  fields: ["storage"],
  compare({ before, after }) {
    const [was, is] = [storageVersion(before.spec).name, storageVersion(after.spec).name];
    if (was === is) return [];
    return [safe("storage-changed", `storage moves from ${was} to ${is}, and an upgrade rewrites the objects`)];
  },
};
