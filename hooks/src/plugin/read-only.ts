import { listRevisions } from "../cluster/helm-storage.js";
import { InputError } from "../model/input-error.js";
import { isOn, only, type HelmArguments } from "./arguments.js";
import { say, type Session } from "./session.js";
import { REUSE_FLAGS } from "./values.js";

/** How Helm is to render. Without its Secrets it can only do so as for a first install, and `lookup` would be forbidden. */
export async function dryRunFor(session: Session, { flags }: HelmArguments, verb: string): Promise<string> {
  if (!session.ownFlags.includes("--read-only")) return "--dry-run=server";
  if (verb !== "plan") throw new InputError("--crdlift-read-only is for `helm crdlift plan`");
  if (await listRevisions(session.cluster, "secrets", session)) return "--dry-run=server";
  const reuse = only(flags, REUSE_FLAGS).find(({ name }) => name !== "--reset-values" && isOn(flags, name));
  if (reuse) throw new InputError(`${reuse.name} needs Helm's Secrets, which this user may not read; give the values`);
  process.env.HELM_DRIVER = "memory";
  say(
    "Helm's Secrets can't be read, so the chart is rendered as for a first install: " +
      "with only the values given, .Release.IsUpgrade false, and nothing for lookup to find",
  );
  return "--dry-run=client";
}
