import type { Taken } from "../../migration/up.js";
import { parseJson, stringifyJson } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { formatPath } from "../../model/path.js";
import type { CrdUpgrade } from "../../plan/assess/types.js";
import type { IsRecalled } from "../../plan/objects/recalls.js";
import { stepsKnownTo, takenFrom, takenIn } from "../../plan/planner.js";
import type { RunContext } from "../context.js";
import { DamagedBackup, entriesOf } from "./format.js";
import { storeFor } from "./take.js";

/** What the release's backups have that a run needs, by an object's UID. A later backup's value counts. */
export async function recall(
  context: RunContext,
  upgrade: CrdUpgrade,
  isRecalled: IsRecalled,
): Promise<(uid: string) => Taken[]> {
  const { name, live } = upgrade;
  const store = storeFor(context);
  // As text, which takes a fraction of the memory.
  const texts = new Map<string, string>();
  const read = (uid: string): Taken[] => parseJson(texts.get(uid) ?? "[]") as unknown as Taken[];
  const keep = (uid: string, all: Taken[]): void => {
    const latest = new Map(all.map((entry) => [`${entry.step} ${formatPath(entry.path)}`, entry]));
    if (latest.size > 0) texts.set(uid, stringifyJson([...latest.values()]));
    else texts.delete(uid);
  };
  const { indexes } = await store.list();
  // A rollback also finishes those of its release's own steps that are due.
  for (const index of indexes.filter(({ reason }) => reason === "upgrade" || reason === "rollback")) {
    if (index.crds.length > 0 && !index.crds.some(({ uid }) => uid === live.metadata.uid)) continue;
    let takenOf: ((object: KubeObject) => Taken[]) | undefined;
    try {
      for await (const entry of entriesOf(store, index)) {
        if ("crd" in entry) {
          if (entry.crd.metadata.name !== name || index.reason === "rollback") continue;
          takenOf = takenFrom(upgrade, entry.crd);
          const known = stepsKnownTo(entry.crd);
          for (const uid of [...texts.keys()])
            keep(
              uid,
              read(uid).filter(({ step }) => known.includes(step)),
            );
          continue;
        }
        const { apiVersion, metadata } = "undo" in entry ? entry.undo : entry.object;
        if (`${entry.plural}.${apiVersion.split("/")[0]}` !== name || !metadata.uid) continue;
        const taken = ("undo" in entry ? takenIn(entry.undo) : takenOf?.(entry.object)) ?? [];
        const { uid } = metadata;
        keep(uid, [...read(uid), ...taken.filter(({ step }) => isRecalled(uid, step))]);
      }
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error;
      context.findings.push({ code: "record-unreadable", severity: "warning", crd: name, message: error.message });
    }
  }
  return read;
}
