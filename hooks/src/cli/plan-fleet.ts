import type { Command } from "commander";
import type { Cluster } from "../cluster/cluster.js";
import { targetsOf, type ContextChoice } from "../cluster/contexts.js";
import { eachCluster } from "../fleet/each-cluster.js";
import { absence } from "../fleet/installed.js";
import { asAbsent, fleetReport } from "../fleet/plans.js";
import { Releases } from "../fleet/releases.js";
import { valuesFor, type FleetValues } from "../fleet/values.js";
import { loadRelease } from "../load/release.js";
import type { Release } from "../model/release.js";
import type { ClusterPlan, Report } from "../model/report.js";
import { prepareRelease } from "../plan/prepare.js";
import { findingFor } from "../report/failure.js";
import { Previews } from "../report/previews.js";
import { Progress } from "../report/progress.js";
import { lookUp } from "../run/observe/lookup.js";
import { Upgrade } from "../run/operations/upgrade.js";
import { Run } from "../run/run.js";
import { runCommand } from "./command.js";
import { effectiveTimeout } from "./duration.js";
import { CLUSTERS_AT_ONCE, runOnFleet, withContextFlags } from "./fleet.js";
import { definePlan, planOne, type PlanOptions } from "./plan.js";
import { contextOf } from "./run-context.js";
import { sourcesOf } from "./sources.js";
import { identityOf } from "./upgrade.js";

type FleetOptions = Omit<PlanOptions, "context"> & ContextChoice & FleetValues;

/** Several clusters at once would garble each other's progress. */
const SILENCE = new Progress({ write: () => true, isTTY: false, columns: 0 });

export function addFleetPlan(program: Command): void {
  const command = withContextFlags(definePlan(program))
    .option("--ignore-missing-values", "leave out a --values file with {context} in its path, where a cluster has none")
    .action((options: FleetOptions) => {
      if (options.allContexts || (options.context?.length ?? 0) > 1)
        return runOnFleet(options, () => planFleet(options));
      const one = { ...options, context: options.context?.[0] };
      return runCommand(one, () => planOne({ ...one, ...valuesFor(() => currentName(options), options) }));
    });
  const concurrency = command.options.find(({ long }) => long === "--concurrency");
  if (concurrency) concurrency.description = `how many clusters to plan at once (default: ${CLUSTERS_AT_ONCE})`;
}

function currentName(options: ContextChoice): string {
  return targetsOf(options)[0]?.context ?? "";
}

async function planFleet(options: FleetOptions): Promise<Report> {
  const { concurrency: atOnce = CLUSTERS_AT_ONCE, qps, readOnly } = options;
  const targets = targetsOf(options);
  const contexts = targets.map(({ context }) => context);
  const releases = await Releases.of(contexts, options, async (values) =>
    prepareRelease(loadRelease(await sourcesOf({ ...options, ...values }))),
  );
  const limits = { atOnce, timeoutMs: effectiveTimeout(options.timeout), qps, readOnly };
  const plans = await eachCluster(releases.inOrder(targets), limits, {
    async work(cluster, context, stop) {
      const release = await releases.take(context);
      return { ...(await planOn(cluster, release, options, stop)), context };
    },
    failed(error, context): ClusterPlan {
      releases.forget(context);
      return { context, status: "failed", steps: [], findings: [findingFor(error)] };
    },
  });
  return fleetReport(plans.sort((a, b) => contexts.indexOf(a.context) - contexts.indexOf(b.context)));
}

async function planOn(
  cluster: Cluster,
  release: Release,
  options: FleetOptions,
  stop: AbortController,
): Promise<Omit<ClusterPlan, "context">> {
  const previews = new Previews(options.showAll ?? false);
  const settings = { ...options, ...identityOf(options, release), context: undefined, previews };
  const context = { ...contextOf(cluster, { ...settings, settleMs: options.settle }, stop), progress: SILENCE };
  const lookup = await lookUp(context);
  const report = await new Run(context, new Upgrade(context, lookup, release)).preview();
  const { status, steps, findings, extra } = previews.addTo(report);
  const plan = { context: "", status: status === "done" ? "planned" : status, steps, findings, ...extra } as const;
  const reason = await absence(lookup, release, context.settings);
  return reason === undefined ? plan : asAbsent(plan, reason, context.settings);
}
