import { shellWord, type Finding } from "../model/finding.js";
import { sha256 } from "../model/json.js";
import { objectName, type Condition, type Metadata } from "../model/kube.js";
import { failureOf, isRunning, type Job } from "../workloads/jobs.js";
import { byCreation, isOwnedBy, trueCondition } from "../workloads/objects.js";
import { PATIENCE_MS } from "../workloads/pod-trouble.js";
import { excerpt, type Evidence } from "./evidence.js";
import { OLM, OLM_GROUP as GROUP, readOlm } from "./read/olm.js";

type Reference = { name: string; namespace: string };
type Lookup = {
  path?: string;
  identifier?: string;
  replaces?: string;
  catalogSourceRef?: Reference;
  conditions?: Condition[];
};
type InstallPlan = { metadata: Metadata; status?: { phase?: string; bundleLookups?: Lookup[] } };
type Catalog = { status?: { connectionState?: { lastObservedState?: string } } };
type Subscription = {
  metadata: Metadata;
  spec?: { source?: string; sourceNamespace?: string };
  status?: { installedCSV?: string; conditions?: Condition[] };
};

/** `stuck` where waiting longer can't help. */
type State = { text: string; stuck: boolean };

const UNPACK_LABEL = "operatorframework.io/bundle-unpack-ref";

export async function olmInstallStuck(evidence: Evidence): Promise<Finding[]> {
  const plans = await readOlm<InstallPlan>(evidence, "installplans");
  const subscriptions = await readOlm<Subscription>(evidence, "subscriptions");
  const findings = [
    ...plans.flatMap((plan) =>
      (plan.status?.bundleLookups ?? []).map((lookup) => checkLookup(evidence, plan, lookup, subscriptions)),
    ),
    ...subscriptions.map((subscription) => checkSubscription(evidence, subscription)),
  ];
  return (await Promise.all(findings)).flat();
}

async function checkLookup(
  evidence: Evidence,
  plan: InstallPlan,
  lookup: Lookup,
  subscriptions: Subscription[],
): Promise<Finding[]> {
  const { phase = "" } = plan.status ?? {};
  const failed = trueCondition(lookup.conditions, "BundleLookupFailed");
  const pending = failed ?? trueCondition(lookup.conditions, "BundleLookupPending");
  const source = lookup.catalogSourceRef;
  if (!pending || !source || !["Installing", "Failed"].includes(phase)) return [];
  // The Job and its ConfigMap are named for the bundle's image, and belong to the catalog, so they outlive an uninstall.
  const name = sha256(lookup.path ?? "").slice(0, 63);
  const jobs = (await evidence.optional(jobsIn(evidence, source.namespace)))?.filter(
    ({ metadata }) => metadata.name === name || metadata.labels?.[UNPACK_LABEL] === name,
  );
  const states = [jobState(jobs, plan, source.namespace), await catalogState(evidence, source)];
  const since = pending.lastTransitionTime ?? plan.metadata.creationTimestamp;
  if (!failed && !states.some(({ stuck }) => stuck) && evidence.ageMs(since) < PATIENCE_MS) return [];
  const { namespace = "" } = plan.metadata;
  const owners = subscriptions.filter((subscription) => isOwnedBy(plan, subscription));
  const waiting = `is ${phase} with ${pending.type} for ${lookup.identifier ?? lookup.path} since ${since}`;
  return [
    finding(
      `InstallPlan ${objectName(plan)}`,
      [`${waiting} (${excerpt(pending.message ?? "")})`, ...states.map(({ text }) => text)],
      [
        ...clearJobs(jobs ?? [], [name], source.namespace),
        kubectl("delete", `installplans.${GROUP}`, plan.metadata.name, "-n", namespace),
        ...(lookup.replaces ? [] : owners.flatMap(renew)),
      ],
    ),
  ];
}

/** Newer versions of OLM unpack before there is an InstallPlan, and report on the Subscription. */
async function checkSubscription(evidence: Evidence, subscription: Subscription): Promise<Finding[]> {
  const failed = trueCondition(subscription.status?.conditions, "BundleUnpackFailed");
  const { source: name, sourceNamespace: namespace } = subscription.spec ?? {};
  if (!failed || !name || !namespace) return [];
  const jobs = ((await evidence.optional(jobsIn(evidence, namespace))) ?? []).filter(
    (job) => job.metadata.labels?.[UNPACK_LABEL] && failureOf(job),
  );
  const maps = jobs.map(({ metadata }) => metadata.labels?.[UNPACK_LABEL] ?? "");
  const catalog = await catalogState(evidence, { name, namespace });
  return [
    finding(
      `Subscription ${objectName(subscription)}`,
      [`has BundleUnpackFailed (${excerpt(failed.message ?? "")})`, catalog.text],
      [...clearJobs(jobs, maps, namespace), ...renew(subscription)],
    ),
  ];
}

function jobsIn(evidence: Evidence, namespace: string): Promise<Job[]> {
  return evidence.list<Job>("batch/v1", "jobs", { namespace });
}

function jobState(jobs: Job[] | undefined, plan: InstallPlan, namespace: string): State {
  if (!jobs) return { text: `no permission to list the Jobs of ${namespace}`, stuck: false };
  const job = jobs.toSorted(byCreation).at(-1);
  if (!job) return { text: `its unpack Job is missing from ${namespace}`, stuck: false };
  const failure = failureOf(job);
  const origin = byCreation(job, plan) < 0 ? " is left from an earlier install, and" : "";
  const progress = isRunning(job) ? "has not finished" : "has finished";
  const outcome = failure ? `failed (${failure.reason})` : progress;
  return { text: `its unpack Job ${objectName(job)}${origin} ${outcome}`, stuck: failure !== undefined };
}

async function catalogState(evidence: Evidence, source: Reference): Promise<State> {
  const title = `the catalog ${objectName({ metadata: source })}`;
  const found = await evidence.optional(
    evidence.get<Catalog>(OLM, "catalogsources", source).then((catalog) => ({ catalog })),
  );
  if (!found) return { text: `no permission to get ${title}`, stuck: false };
  if (!found.catalog) return { text: `${title} does not exist`, stuck: true };
  const state = found.catalog.status?.connectionState?.lastObservedState ?? "no connection yet";
  if (state === "READY") return { text: `${title} is ready`, stuck: false };
  return { text: `${title} is not ready (${state})`, stuck: state === "TRANSIENT_FAILURE" };
}

function finding(object: string, facts: string[], commands: string[]): Finding {
  const remedy =
    commands.length > 0
      ? ["Once the catalog is ready, have OLM start again:", ...commands].join("\n")
      : "Once the catalog is ready, delete the failed unpack Job in its namespace. Keep the Subscription.";
  return { code: "olm-install-stuck", severity: "error", object, message: facts.join("; "), remedy };
}

function kubectl(...words: string[]): string {
  return `kubectl ${words.map(shellWord).join(" ")}`;
}

function clearJobs(jobs: Job[], maps: string[], namespace: string): string[] {
  const objects = [...jobs.map(({ metadata }) => `job/${metadata.name}`), ...maps.map((name) => `configmap/${name}`)];
  return objects.length > 0 ? [kubectl("delete", ...new Set(objects), "-n", namespace, "--ignore-not-found")] : [];
}

/** Only for a first install. A new Subscription would not own the installed CSV, and could never be resolved beside it. */
function renew({ metadata: { name, namespace = "" }, status }: Subscription): string[] {
  if (status?.installedCSV) return [];
  return [
    `${kubectl("get", `subscriptions.${GROUP}`, name, "-n", namespace, "-o", "yaml")} | kubectl replace --force -f -`,
  ];
}
