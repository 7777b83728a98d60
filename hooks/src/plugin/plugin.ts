import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { ignoring } from "../cluster/errors.js";
import { findRevisions, openRevision } from "../cluster/helm-storage.js";
import { crdPath, NAMESPACES, pathOf } from "../cluster/paths.js";
import { hookedCrds, splitManifest } from "../helm/manifest.js";
import { objectsOf, partition } from "../helm/partition.js";
import { askHelm, crdlift, Exit, helm } from "../helm/programs.js";
import { markAsHelms } from "../job/helm-ownership.js";
import { letGo } from "../job/leaving-crds.js";
import { readChart } from "../load/chart.js";
import { readSources } from "../load/sources.js";
import { hookValues } from "../load/subcharts.js";
import { digest } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { isOn, only, parseArguments, separate, valueOf, without, written, type HelmArguments } from "./arguments.js";
import { forgetBarredRollbacks, secureRevisions } from "./earlier-revisions.js";
import { extract, installOthers, type Extracted } from "./extract.js";
import { withLocalChart } from "./fetch-chart.js";
import { postRenderer } from "./post-renderer.js";
import { dryRunFor } from "./read-only.js";
import { rollBack } from "./rollback.js";
import { asTemplated, firstOfEach, saveCrds, SKIPPED } from "./saved-crds.js";
import { BESIDE_HOOK, flagFor, keepCrds, say, withSession, type Session } from "./session.js";
import type { Subject } from "./subject.js";
import { templatedBy, type Templated } from "./templated.js";
import { helmValues, withSavedValues } from "./values.js";

/** One `helm upgrade`, and what crdlift is to do around it. */
interface Upgrade extends Subject {
  scope?: string;
  files: Extracted;
  /** Undefined where the chart can't be rendered before its crds/ are served. */
  templated?: Templated;
}

const ATOMIC = ["--atomic", "--rollback-on-failure"];
/** Those of `helm upgrade` that its rollback takes over. */
const ROLLBACK_FLAGS = [
  ...["--wait", "--wait-for-jobs", "--timeout", "--no-hooks", "--history-max"],
  ...["--force", "--force-replace", "--force-conflicts", "--server-side", "--recreate-pods"],
  ...["--namespace", "--kubeconfig", "--kube-context"],
];
const NO_CRDS = "with these values, the chart has no CRD that needs the plugin";

/** `helm upgrade`, between crdlift's two phases. Throws an Exit when one of the three fails. */
export async function runPlugin(verb: "upgrade" | "plan", args: readonly string[]): Promise<void> {
  const { own, helm: theirs } = separate(args);
  // Helm checks its flags before it prints its help, so a misspelt one stops the run before any write.
  const help = await askHelm(["upgrade", "--help", ...theirs]);
  const given = parseArguments(theirs, help);
  await withSession(given.release, given.flags, own, async (session) => {
    const { scratch } = session;
    const command = await withLocalChart(await withSavedValues(given, scratch), scratch);
    const { flags } = command;
    const dryRunFlag = await dryRunFor(session, command, verb);
    const writes = verb === "upgrade" && !isOn(flags, "--dry-run");
    if (writes) await forgetBarredRollbacks(session);
    const chart = await readChart(command.chart);
    const values = await helmValues(session, verb === "plan" ? [...flags, { name: "--install" }] : flags, chart);
    const hooksRun = writes && !isOn(flags, "--no-hooks");
    const files = await extract(chart, values.enabled, { hooksRun, skipsCrds: isOn(flags, "--skip-crds") }, scratch);
    const scope = hooksRun && hookValues(chart, values.enabled) ? BESIDE_HOOK : undefined;
    const isHelm4 = help.includes("--rollback-on-failure");
    const upgrade = await rendered({ session, command, isHelm4, dryRunFlag, chart, values, files, scope });
    if (writes) return run(upgrade);
    if (verb === "plan")
      return plan(upgrade, valueOf(flags, "--output") === "json" ? ["--output=json"] : [], "inherit");
    await plan(upgrade, [], "stderr");
    await helmWithoutCrds(upgrade, "nothing was written, so Helm knows no kind or field that this release adds");
  });
}

async function rendered(upgrade: Upgrade): Promise<Upgrade> {
  const templated = await templatedBy(upgrade);
  return { ...upgrade, templated, command: templated?.command ?? upgrade.command };
}

/** For crdlift. `crds` are those that Helm renders. */
async function engineFlags(upgrade: Upgrade, crds = upgrade.templated?.crds ?? []): Promise<string[]> {
  const { session, chart, files, scope, templated } = upgrade;
  const folder = await mkdtemp(join(session.scratch, "rendered-"));
  return [
    ...(await flagFor("--crds", join(folder, "crds"), [...crds, ...(templated?.guarded ?? [])])),
    ...(await flagFor("--migrations", join(folder, "migrations"), templated?.migrations ?? [])),
    ...files.flags,
    ...(scope ? [`--scope=${scope}`] : []),
    `--chart=${chart.name}`,
    `--app-version=${chart.appVersion ?? chart.version}`,
    ...session.ownFlags,
  ];
}

const crdPaths = (flags: readonly string[]): string[] => flags.flatMap((flag) => /^--crds=(.*)/s.exec(flag)?.[1] ?? []);

async function plan(upgrade: Upgrade, more: string[], output: "inherit" | "stderr"): Promise<void> {
  const flags = await engineFlags(upgrade);
  if (crdPaths(flags).length > 0) await crdlift(["plan", "--before-helm", ...more, ...flags], output);
  else say(NO_CRDS);
}

async function run(first: Upgrade): Promise<void> {
  const { session, command, chart, files } = first;
  const { cluster, namespace, release } = session;
  const flags = await engineFlags(first);
  if (crdPaths(flags).length === 0) return runWithoutCrds(first);
  if (isOn(command.flags, "--create-namespace") && isOn(command.flags, "--install")) await createNamespace(session);
  const revisions = await findRevisions(cluster, namespace, release);
  const deployed = revisions.findLast(({ status }) => status === "deployed");
  const crds = await crdsGiven(flags);
  const running =
    deployed &&
    (await liveCopies(
      session,
      crds.map(({ metadata }) => metadata.name),
    ));
  await crdlift(["upgrade", "--phase=pre", "--before-helm", ...flags], "stderr");
  if ((revisions.at(-1)?.status ?? "uninstalled") === "uninstalled") await installOthers(session, files.others);
  const upgrade = first.templated ? first : await rendered(first);
  await keepCrds(session);
  await secureRevisions(session, { crds, chartVersion: chart.version, running });
  const { crds: expected = [], guarded = [] } = upgrade.templated ?? {};
  await markAll(session, [...expected, ...guarded]);

  const applied = await (deployed ? withOwnRollback(upgrade, deployed.number) : helmWithoutCrds(upgrade));
  const templated = firstOfEach([...applied, ...expected]);
  const postFlags = await engineFlags(upgrade, templated);
  const newest = (await findRevisions(cluster, namespace, release)).at(-1);
  const all = firstOfEach([...[...templated, ...guarded].map(asTemplated), ...(await crdsGiven(postFlags))]);
  if (newest) await saveCrds(cluster, newest, all, isOn(command.flags, "--skip-crds") ? SKIPPED : "");
  try {
    await crdlift(["upgrade", "--phase=post", ...postFlags], "stderr");
  } finally {
    await markAll(session, [...templated, ...guarded]);
  }
}

/** The release may have had some, which are now another chart's to upgrade. */
async function runWithoutCrds({ session, command, scope }: Upgrade): Promise<void> {
  const { cluster, namespace, release } = session;
  say(NO_CRDS);
  await keepCrds(session);
  await secureRevisions(session, { crds: [] });
  await helmUpgrade(command);
  const newest = (await findRevisions(cluster, namespace, release)).at(-1);
  if (newest && scope) {
    // The chart's own hook has upgraded its CRDs, and a revision from before that hook may not suit them.
    const content = await openRevision(cluster, newest);
    const crds = await liveCopies(session, hookedCrds(splitManifest(content.manifest ?? "")));
    await secureRevisions(session, { crds, chartVersion: content.chart?.metadata?.version });
  }
  if (newest && isOn(command.flags, "--skip-crds")) await saveCrds(cluster, newest, [], SKIPPED);
  for (const name of await letGo(cluster, { namespace, release, scope }))
    say(`${name} has left the release, and stays`);
}

async function markAll(session: Session, crds: KubeObject[]): Promise<void> {
  for (const { metadata } of crds) await markAsHelms(session.cluster, metadata.name, session);
}

/** Helm's own rollback would run none of crdlift's. */
async function withOwnRollback(upgrade: Upgrade, deployed: number): Promise<KubeObject[]> {
  const { session, command } = upgrade;
  if (!ATOMIC.some((name) => isOn(command.flags, name))) return helmWithoutCrds(upgrade);
  const wait = only(command.flags, ["--wait"]).length > 0 ? [] : [{ name: "--wait" }];
  const flags = [...without(command.flags, ATOMIC), ...wait];
  try {
    return await helmWithoutCrds(
      { ...upgrade, command: { ...command, flags } },
      `rolling back to revision ${deployed}`,
    );
  } catch (error) {
    const newest = (await findRevisions(session.cluster, session.namespace, session.release)).at(-1);
    if (!(error instanceof Exit) || newest?.status !== "failed") throw error;
    const ownFlags = session.ownFlags.filter(
      (flag) => !/^--(?:crds|migrations|resources|crd-patches|retired|app-version)=/.test(flag),
    );
    await rollBack({ ...session, ownFlags }, deployed, only(flags, ROLLBACK_FLAGS));
    throw error;
  }
}

/** Gives the CRDs that Helm rendered, and was kept from applying. */
async function helmWithoutCrds(
  upgrade: Upgrade,
  ifItFails = "the CRDs serve both the old and the new release, and it is safe to run this again",
): Promise<KubeObject[]> {
  const { session, command, isHelm4, templated } = upgrade;
  // On an install, Helm 4 would apply crds/ over what crdlift has written.
  const flags = [...command.flags, { name: "--skip-crds" }];
  const pre = isOn(flags, "--dry-run")
    ? undefined
    : { crds: digest(templated?.crds ?? []), flags: await engineFlags(upgrade, []) };
  const hasNothingToTake = templated?.crds.length === 0 && templated.migrations.length === 0;
  const renderer = hasNothingToTake
    ? undefined
    : await postRenderer(flags, { isHelm4, onlyLook: false, pre }, session.scratch);
  try {
    await helmUpgrade({ ...command, flags: renderer?.flags ?? flags }, renderer?.env);
  } catch (error) {
    say(ifItFails);
    throw error;
  }
  return objectsOf((await renderer?.result())?.crds ?? []);
}

function helmUpgrade({ release, chart, flags }: HelmArguments, env?: NodeJS.ProcessEnv): Promise<void> {
  return helm(["upgrade", ...written(flags), "--", release, chart], env);
}

/** All that these flags give to `--crds`. */
async function crdsGiven(flags: readonly string[]): Promise<KubeObject[]> {
  const { crds } = await readSources({ crds: crdPaths(flags), migrations: [], resources: [] });
  return firstOfEach(objectsOf(partition(crds.map(({ text, file }) => ({ text, source: file }))).crds));
}

/** What the running operator has of these CRDs. */
async function liveCopies({ cluster }: Session, names: string[]): Promise<KubeObject[]> {
  const copies: KubeObject[] = [];
  for (const name of names) {
    const live = await cluster.get(crdPath(name)).catch(ignoring(403));
    if (!live) continue;
    const { apiVersion, kind, spec, metadata } = live;
    const { labels, annotations } = metadata;
    copies.push({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
  }
  return copies;
}

/** As Helm makes it, only sooner: the lock and the backups live there. */
async function createNamespace({ cluster, namespace: name }: Session): Promise<void> {
  const body = { metadata: { name, labels: { name } } };
  const query = { fieldManager: "helm" };
  await cluster.request({ method: "POST", path: pathOf(NAMESPACES), body, query }).catch(ignoring(403, 409));
}
