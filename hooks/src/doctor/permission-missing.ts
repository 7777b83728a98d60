import type { Permission } from "../cluster/may.js";
import type { Finding } from "../model/finding.js";
import { storedChart } from "../status/stored-charts.js";
import { nameSome } from "../workloads/name-some.js";
import { severityOfComplaint } from "./complaint.js";
import type { Evidence } from "./evidence.js";
import { isAllowed } from "./read/access.js";
import { isInScope, readControllers } from "./read/controllers.js";
import { isOwned, readCrds } from "./read/crds.js";
import { readOperatorLogs } from "./read/logs.js";
import { currentRevision, readReleases } from "./read/releases.js";

/** As the API server words it, with the quotes taken out. */
export const FORBIDDEN =
  /User (\S+) cannot (\w+) resource ([\w.-]+)(?:\/(\w+))? in API group ([\w.-]*) (?:in the namespace ([\w-]+)|at the cluster scope)/;
const MOST_ASKED = 10;
const REMEDY =
  "Add that to the ServiceAccount's role. If the image is newer than the chart, use the chart that came with it.";

/** The log alone proves nothing: the permission may have been granted since. */
export async function permissionMissing(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { title, pod, log } of await readOperatorLogs(evidence)) {
    for (const { user, wanted, times } of refusalsIn(log).slice(0, MOST_ASKED)) {
      if (await isAllowed(evidence, user, wanted)) continue;
      findings.push({
        code: "permission-missing",
        severity: severityOfComplaint(evidence, pod, times),
        object: title,
        message: `logs that ${user} is forbidden to ${describe(wanted)}`,
        remedy: REMEDY,
      });
    }
  }
  return findings;
}

function refusalsIn(log: string): { user: string; wanted: Permission; times: number }[] {
  const refusals = new Map<string, { user: string; wanted: Permission; times: number }>();
  for (const line of log.split("\n")) {
    const text = line.slice(0, 4_000).replace(/\\*"/g, "");
    const [found, user = "", verb = "", resource = "", subresource, group = "", namespace] = FORBIDDEN.exec(text) ?? [];
    if (found === undefined) continue;
    const name = / ([\w.:-]+) is forbidden: User/.exec(text)?.[1];
    const isNamed = !["list", "watch", "create"].includes(verb);
    const wanted = { verb, resource, subresource, group, namespace, name: isNamed ? name : undefined };
    refusals.set(found, { user, wanted, times: (refusals.get(found)?.times ?? 0) + 1 });
  }
  return [...refusals.values()];
}

function describe({ verb, resource, subresource, group, namespace }: Permission): string {
  const what = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ""}`;
  return `${verb} ${what} ${namespace ? `in ${namespace}` : "across the cluster"}`;
}

/** Nothing says which of a release's workloads is the operator of a kind, but one of them must be able to watch it. */
export async function kindUnwatched(evidence: Evidence): Promise<Finding[]> {
  const { namespace, release } = evidence.scope;
  const workloads = [...(await readControllers(evidence)).values()].filter(
    (controller) => controller.kind !== "Job" && isInScope(evidence, controller),
  );
  const accounts = [...new Set(workloads.map(({ spec }) => spec.template.spec?.serviceAccountName ?? "default"))];
  if (!release || accounts.length === 0) return [];
  const [installed] = (await evidence.optional(readReleases(evidence))) ?? [];
  const shipped = installed && (await storedChart(evidence, currentRevision(installed)))?.names;
  const unwatched: string[] = [];
  for (const { metadata, spec } of await readCrds(evidence)) {
    if (!isOwned(metadata, evidence.scope) && !shipped?.has(metadata.name)) continue;
    const where = { group: spec.group, resource: spec.names.plural, namespace };
    let isWatched = false;
    for (const account of accounts) {
      const may = async (verb: string): Promise<boolean> =>
        (await isAllowed(evidence, `system:serviceaccount:${namespace}:${account}`, { ...where, verb })) ?? true;
      isWatched ||= (await may("list")) && (await may("watch"));
    }
    if (!isWatched) unwatched.push(metadata.name);
  }
  if (unwatched.length === 0) return [];
  const message = `none of the release's ServiceAccounts (${nameSome(accounts)}) may list and watch ${nameSome(unwatched)}`;
  const remedy = "Unless something outside the release acts on those kinds, give the operator's role that permission.";
  return [{ code: "kind-unwatched", severity: "warning", message, remedy }];
}
