import { join } from "node:path";
import { listRevisions } from "../cluster/helm-storage.js";
import { writeFiles } from "../helm/render.js";
import { InputError } from "../model/input-error.js";
import { isOn, only, type HelmArguments } from "./arguments.js";
import { say, type Session } from "./session.js";
import { REUSE_FLAGS } from "./values.js";

/** How Helm is to render. Without its Secrets it can only do so as for a first install, and `lookup` would be forbidden. */
export async function dryRunFor(session: Session, { flags }: HelmArguments, verb: string): Promise<string> {
  if (!session.ownFlags.includes("--read-only")) return "--dry-run=server";
  if (verb !== "plan") throw new InputError("--crdlift-read-only is for `helm crdlift plan`");
  const storage = process.env.HELM_DRIVER?.startsWith("configmap") ? "configmaps" : "secrets";
  if (await listRevisions(session.cluster, storage, session)) return "--dry-run=server";
  const reuse = only(flags, REUSE_FLAGS).find(({ name }) => name !== "--reset-values" && isOn(flags, name));
  if (reuse) throw new InputError(`${reuse.name} needs Helm's Secrets, which this user may not read; give the values`);
  await writeFiles(session.scratch, [["no-releases.yaml", "[]"]]);
  Object.assign(process.env, {
    HELM_DRIVER: "memory",
    HELM_MEMORY_DRIVER_DATA: join(session.scratch, "no-releases.yaml"),
  });
  say(
    "Helm's Secrets can't be read, so the chart is rendered as for a first install: " +
      "with only the values given, .Release.IsUpgrade false, and nothing for lookup to find",
  );
  return "--dry-run=client";
}
