import type { Cluster } from "../cluster/cluster.js";
import { StoppedError } from "../cluster/errors.js";
import { newHistory } from "../model/run-history.js";
import type { Identity, Settings } from "../model/settings.js";
import { Progress } from "../report/progress.js";
import type { RunContext } from "../run/context.js";
import { withCluster } from "./command.js";
import { effectiveTimeout } from "./duration.js";
import { DEFAULT_CONCURRENCY, type ReleaseOptions } from "./flags.js";

export type RunOptions = ReleaseOptions & Partial<Omit<Settings, "me">> & Pick<Identity, "chart" | "appVersion">;

/** The end of the time-out is kept for saying why, saving progress and unlocking. */
const WIND_DOWN_MS = 10_000;

/** Connects, and does work that a signal or the time-out stops cleanly. */
export async function withRunContext<T>(options: RunOptions, work: (context: RunContext) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const stop = (reason: Error): void => controller.abort(reason);
  const onSignal = (signal: string): void => stop(new StoppedError(`stopped by ${signal}`));
  const timeout = effectiveTimeout(options.timeout);
  const timer = setTimeout(() => stop(new StoppedError(`the time-out of ${timeout / 1_000} s has passed`)), timeout);
  const started = Date.now();
  process.once("SIGTERM", onSignal).once("SIGINT", onSignal);
  try {
    return await withCluster({ ...options, signal: controller.signal }, (cluster) =>
      work(contextOf(cluster, options, controller, started)),
    );
  } finally {
    // Reads may still be going on beside one that failed.
    stop(new StoppedError("the run has ended"));
    clearTimeout(timer);
    process.off("SIGTERM", onSignal).off("SIGINT", onSignal);
  }
}

export function contextOf(
  cluster: Cluster,
  options: RunOptions,
  controller: AbortController,
  started = Date.now(),
): RunContext {
  const timeout = effectiveTimeout(options.timeout);
  return {
    cluster,
    settings: settingsOf(options, cluster.connection.namespace),
    deadline: started + timeout - Math.min(WIND_DOWN_MS, timeout / 4),
    stop: (reason) => controller.abort(reason),
    progress: new Progress(process.stderr),
    history: newHistory(),
    findings: [],
  };
}

function settingsOf(options: RunOptions, contextNamespace: string): Settings {
  const { release, namespace = contextNamespace, scope, chart, appVersion } = options;
  return {
    me: { namespace, release, scope: scope || undefined, chart, appVersion: appVersion || undefined },
    phase: options.phase,
    rollback: options.rollback ?? false,
    allow: options.allow ?? [],
    // A gate is for deciding on an upgrade. It must not stand in the way back.
    failOn: options.rollback ? [] : options.failOn,
    readOnly: options.readOnly,
    waitFor: options.waitFor ?? [],
    settleMs: options.settleMs ?? 0,
    backupDir: options.backupDir,
    beforeHelm: options.beforeHelm,
    concurrency: options.concurrency ?? DEFAULT_CONCURRENCY,
    retired: options.retired,
    pruneOnlyRetired: options.pruneOnlyRetired,
    copyInPost: options.copyInPost,
    helmStorageNamespace: options.helmStorageNamespace,
    previews: options.previews,
  };
}
