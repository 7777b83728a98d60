import { HELM_NAME, INSTANCE_LABEL } from "../model/deployer.js";
import type { Finding } from "../model/finding.js";
import type { Metadata } from "../model/kube.js";
import { containersOf } from "../workloads/pods.js";
import type { Pod } from "../workloads/types.js";
import type { Evidence } from "./evidence.js";
import { hasCrashed, imageOf, readOutput, readWorkloads, type Workload } from "./read/pods.js";
import { readReleases, readRevision } from "./read/releases.js";

/** As Go's flag, pflag and kingpin, Python's argparse and click, Rust's clap, getopt, Node and commander put it. */
const UNKNOWN_FLAG =
  /(?:flag provided but not defined|unknown (?:long |short )?flag|unknown shorthand flag: '.' in|(?:unknown|unrecogni[sz]ed|no such|bad) (?:option|arguments?)|(?:unexpected|found) argument):? [`'"\\]*(--?\w[\w.-]*)/i;

export async function chartImageSkew(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const workload of await readWorkloads(evidence)) {
    const [pod] = workload.pods as [Pod];
    for (const container of containersOf(pod).filter((status) => !status.ready && hasCrashed(status))) {
      const [, printed] = UNKNOWN_FLAG.exec(await readOutput(evidence, pod, container)) ?? [];
      if (printed === undefined) continue;
      const chart = await chartOf(evidence, workload);
      const source = chart ? `the chart ${chart}` : "its manifest";
      findings.push({
        code: "chart-image-skew",
        severity: "error",
        object: workload.title,
        message: `${source} passes ${asPassed(printed, pod)}, which the image ${imageOf(pod, container.name)} does not know`,
        remedy:
          "Use the image that this version of the chart came with: remove the value that pins the tag.\n" +
          "`helm upgrade --reuse-values` keeps the old chart's tag; --reset-then-reuse-values does not.",
      });
    }
  }
  return findings;
}

/** Go's flag package prints one dash, however many it was given. */
function asPassed(flag: string, { spec }: Pod): string {
  return JSON.stringify(spec).includes(`-${flag}`) ? `-${flag}` : flag;
}

async function chartOf(evidence: Evidence, { kind, namespace, name, pods }: Workload): Promise<string | undefined> {
  const isOfApps = ["Deployment", "StatefulSet", "DaemonSet"].includes(kind);
  const owner = isOfApps
    ? await evidence.optional(
        evidence.get<{ metadata: Metadata }>("apps/v1", `${kind.toLowerCase()}s`, { namespace, name }),
      )
    : undefined;
  const labels = { ...pods[0]?.metadata.labels, ...owner?.metadata.labels };
  const labelled = labels["helm.sh/chart"] ?? labels.chart;
  if (labelled) return labelled;
  const releaseName = owner?.metadata.annotations?.[HELM_NAME] ?? labels[INSTANCE_LABEL];
  const releases = await evidence.optional(readReleases(evidence));
  const release = releases?.find((other) => other.name === releaseName && other.namespace === namespace);
  const chart = release && (await evidence.optional(readRevision(evidence, release.revisions[0])))?.chart?.metadata;
  return chart && `${chart.name}-${chart.version}`;
}
