import { join } from "node:path";
import { withCluster } from "../cli/command.js";
import type { Cluster } from "../cluster/cluster.js";
import { findRevisions } from "../cluster/helm-storage.js";
import { Exit } from "../helm/programs.js";
import { withScratch, writeFiles } from "../helm/render.js";
import { aboutToBeDeleted, protect, unprotectedCrds } from "../job/leaving-crds.js";
import { withAllowed } from "../model/chart-codes.js";
import { hasError, type Finding } from "../model/finding.js";
import { stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { renderFindings } from "../report/text.js";
import { only, written, type Flag } from "./arguments.js";
import { targetOf, type Target } from "./target.js";

/** What one run of the plugin works with. */
export interface Session {
  release: string;
  namespace: string;
  target: Target;
  cluster: Cluster;
  scratch: string;
  /** For crdlift, in both phases. */
  ownFlags: string[];
}

export function withSession(
  release: string,
  flags: Flag[],
  own: string[],
  work: (session: Session) => Promise<void>,
): Promise<void> {
  const target = targetOf(flags, process.env);
  const { namespace, kubeconfig, context } = target;
  const identity = Object.entries({ release, namespace, kubeconfig, context }).flatMap(([name, value]) =>
    value ? `--${name}=${value}` : [],
  );
  const given = [...written(only(flags, ["--timeout"])), ...own];
  return withScratch((scratch) => {
    const ownFlags = [...identity, "--prune-only-retired", `--said-log=${join(scratch, "said")}`, ...given];
    return withCluster({ kubeconfig, context }, (cluster) =>
      work({ release, namespace, target, cluster, scratch, ownFlags }),
    );
  });
}

/** Beside a hook of the chart's own, the plugin's CRDs are another owner's, so that neither lets go of the other's. */
export const BESIDE_HOOK = "templates";

/** Writes rendered objects to a folder, and gives crdlift's flag for it. */
export async function flagFor(flag: string, folder: string, objects: readonly KubeObject[]): Promise<string[]> {
  const files = objects.map((object, i) => {
    const name = String(object.metadata.name).replace(/[^\w.-]/g, "_");
    return [`${String(i).padStart(4, "0")}-${name.slice(0, 200)}.json`, stringifyJson(object)] as const;
  });
  await writeFiles(folder, files);
  return files.length > 0 ? [`${flag}=${folder}`] : [];
}

/** Whatever the next manifest lacks, Helm then deletes no CRD. */
export async function keepCrds(session: Session): Promise<void> {
  const { cluster, namespace, release } = session;
  for (const name of await unprotectedCrds(cluster, session, await findRevisions(cluster, namespace, release))) {
    if (await protect(cluster, name)) say(`${name} now has helm.sh/resource-policy: keep`);
    else report(session, [aboutToBeDeleted(name)]);
  }
}

export function allowed({ ownFlags }: Session): string[] {
  return ownFlags.flatMap((flag) => /^--allow=(.*)/.exec(flag)?.[1] ?? []);
}

/** Ends the run if one is an error that is not allowed. */
export function report(session: Session, found: readonly Finding[]): void {
  const findings = withAllowed(found, allowed(session));
  if (findings.length > 0) process.stderr.write(`${renderFindings(findings)}\n`);
  if (hasError(findings)) throw new Exit(1, "Refused. Helm has not run.\n");
}

export function say(message: string): void {
  process.stderr.write(`crdlift: ${message}.\n`);
}
