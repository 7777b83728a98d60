import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { run, type RunOptions, type RunResult } from "./process.js";
import { toolPath } from "./tools.js";

export type HelmVersion = "helm3" | "helm4";

/** Helm against a lab, with nothing of the user's own set-up. */
export async function runHelm(
  version: HelmVersion,
  lab: { dir: string; kubeconfig: string },
  args: readonly string[],
  options: RunOptions = {},
): Promise<RunResult> {
  const home = join(lab.dir, "helm");
  const env = {
    KUBECONFIG: lab.kubeconfig,
    // A warm discovery cache would hide a version that is no longer served.
    KUBECACHEDIR: join(home, "discovery", randomUUID()),
    HELM_CACHE_HOME: join(home, "cache"),
    HELM_CONFIG_HOME: join(home, "config"),
    HELM_DATA_HOME: join(home, "data"),
    // Helm packs the whole release again for each hook, and spends much of that time collecting garbage.
    GOGC: "400",
    ...options.env,
  };
  return run(await toolPath(version), args, { ...options, env });
}
