import { shellWord, type Finding } from "../../model/finding.js";
import { readRecord, RECORD_ANNOTATION } from "../../model/record.js";
import type { CrdUpgrade } from "../assess/types.js";

/** Without the record, a newer copy or another owner can't be told from none. */
export function recordUnreadable({ name, live }: Pick<CrdUpgrade, "name" | "live">): Finding[] {
  if (readRecord(live.metadata) !== "unreadable") return [];
  const message = `its ${RECORD_ANNOTATION} annotation is damaged, or in a later format`;
  const remedy = `Use a later crdlift, or forget its owners: kubectl annotate crd ${shellWord(name)} ${RECORD_ANNOTATION}-`;
  return [{ code: "record-unreadable", severity: "error", crd: name, message, remedy }];
}
