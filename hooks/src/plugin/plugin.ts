import { ignoring } from "../cluster/errors.js";
import { findRevisions } from "../cluster/helm-storage.js";
import { crdPath, NAMESPACES, pathOf } from "../cluster/paths.js";
import { crdsNamedIn } from "../helm/crd-templates.js";
import { joinManifest, manifestOf } from "../helm/manifest.js";
import { askHelm, crdlift, Exit, helm } from "../helm/programs.js";
import { readChart } from "../load/chart.js";
import { readSources } from "../load/sources.js";
import { enabledCharts, hookValues } from "../load/subcharts.js";
import { digest } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { isOn, only, parseArguments, separate, valueOf, without, written, type HelmArguments } from "./arguments.js";
import { extract } from "./extract.js";
import { withLocalChart } from "./fetch-chart.js";
import { markAsHelms } from "./ownership.js";
import { postRenderer } from "./post-renderer.js";
import { rollBack } from "./rollback.js";
import { saveCrds, savedCrds } from "./saved-crds.js";
import { BESIDE_HOOK, crdFlags, keepCrds, report, say, withSession, type Session } from "./session.js";
import { templatedCrds } from "./templated.js";
import { effectiveValues, storedValues, withSavedValues } from "./values.js";

/** One `helm upgrade`, and what crdlift is to do around it. */
interface Upgrade {
  session: Session;
  command: HelmArguments;
  isHelm4: boolean;
  /** For crdlift, but for the templated CRDs. */
  flags: string[];
  /** Undefined where the chart can't be rendered before its crds/ are served. */
  templated?: KubeObject[];
}

const ATOMIC = ["--atomic", "--rollback-on-failure"];
/** Those of `helm upgrade` that its rollback takes over. */
const ROLLBACK_FLAGS = [
  "--wait",
  "--wait-for-jobs",
  "--timeout",
  "--no-hooks",
  "--history-max",
  "--namespace",
  "--kubeconfig",
  "--kube-context",
];
const NO_CRDS = "with these values, the chart has no CRD that needs the plugin";

/** `helm upgrade`, between crdlift's two phases. Throws an Exit when one of the three fails. */
export async function runPlugin(verb: "upgrade" | "plan", args: readonly string[]): Promise<void> {
  const { own, helm: theirs } = separate(args);
  // Helm checks its flags before it prints its help, so a misspelt one stops the run before any write.
  const help = await askHelm(["upgrade", "--help", ...theirs]);
  const given = parseArguments(theirs, help);
  const isHelm4 = help.includes("--rollback-on-failure");
  await withSession(given.release, given.flags, own, async (session) => {
    const { scratch } = session;
    const command = await withLocalChart(await withSavedValues(given, scratch), scratch);
    const stored = await storedValues(command, session.target);
    // Helm refuses this, in its own words.
    if (verb === "upgrade" && !stored && !isOn(command.flags, "--install")) return helmUpgrade(command);

    const chart = await readChart(command.chart);
    const enabled = enabledCharts(chart, await effectiveValues(command.flags, stored ?? {}, scratch));
    const hooksRun = verb === "upgrade" && !isOn(command.flags, "--no-hooks") && !isOn(command.flags, "--dry-run");
    const flags = [
      ...(await extract(chart, enabled, hooksRun, scratch)),
      ...(hooksRun && hookValues(chart, enabled) ? [BESIDE_HOOK] : []),
      `--chart=${chart.name}`,
      `--app-version=${chart.appVersion ?? chart.version}`,
      ...session.ownFlags,
    ];
    const { crds: templated, findings } = await templatedCrds(session, command, isHelm4, chart, enabled);
    report(session, findings);
    const upgrade = { session, command, isHelm4, flags, templated };
    if (verb === "plan")
      return plan(upgrade, valueOf(command.flags, "--output") === "json" ? ["--output=json"] : [], "inherit");
    return isOn(command.flags, "--dry-run") ? dryRun(upgrade) : run(upgrade);
  });
}

/** Undefined when there is no CRD to give it. */
async function engineFlags({ session, flags, templated = [] }: Upgrade, folder: string): Promise<string[] | undefined> {
  const all = [...(await crdFlags(session, folder, templated)), ...flags];
  return all.some((flag) => flag.startsWith("--crds=")) ? all : undefined;
}

async function plan(upgrade: Upgrade, more: string[], output: "inherit" | "stderr"): Promise<void> {
  const flags = await engineFlags(upgrade, "rendered");
  if (flags) await crdlift(["plan", "--before-helm", ...more, ...flags], output);
  else say(NO_CRDS);
}

async function dryRun(upgrade: Upgrade): Promise<void> {
  await plan(upgrade, [], "stderr");
  await helmWithoutCrds(upgrade, "nothing was written, so Helm knows no kind or field that this release adds");
}

async function run(upgrade: Upgrade): Promise<void> {
  const { session, command } = upgrade;
  const { cluster, namespace, release } = session;
  const flags = await engineFlags(upgrade, "rendered");
  if (!flags) {
    say(NO_CRDS);
    await keepCrds(session);
    return helmUpgrade(command);
  }
  if (isOn(command.flags, "--create-namespace") && isOn(command.flags, "--install")) await createNamespace(session);
  const deployed = (await findRevisions(cluster, namespace, release)).findLast(({ status }) => status === "deployed");
  // A revision that plain Helm made has no saved CRDs, so it gets those that its operator runs with.
  const isUnsaved = deployed && !(await savedCrds(cluster, deployed));
  const before = isUnsaved ? await liveCopies(session, await textOf(flags)) : undefined;
  await crdlift(["upgrade", "--phase=pre", "--before-helm", ...flags], "stderr");
  if (deployed && before) await saveCrds(cluster, deployed, before);
  await keepCrds(session);
  await markAll(upgrade);

  const applied = await (deployed && upgrade.templated?.length
    ? withOwnRollback(upgrade, deployed.number)
    : helmWithoutCrds(upgrade));
  const byName = new Map([...(upgrade.templated ?? []), ...applied].map((crd) => [crd.metadata.name, crd]));
  const done = { ...upgrade, templated: [...byName.values()] };
  const postFlags = (await engineFlags(done, "applied")) ?? flags;
  const newest = (await findRevisions(cluster, namespace, release)).at(-1);
  if (newest) await saveCrds(cluster, newest, await textOf(postFlags));
  try {
    await crdlift(["upgrade", "--phase=post", ...postFlags], "stderr");
  } finally {
    await markAll(done);
  }
}

async function markAll({ session, templated = [] }: Upgrade): Promise<void> {
  for (const crd of templated) await markAsHelms(session.cluster, crd, session).catch(ignoring(404));
}

/** Helm's own rollback fails on a revision that has the CRDs in its manifest. */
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
  { session, command, isHelm4, templated, flags: engine }: Upgrade,
  ifItFails = "the CRDs serve both the old and the new release, and it is safe to run this again",
): Promise<KubeObject[]> {
  // On an install, Helm 4 would apply crds/ over what crdlift has written.
  const flags = [...command.flags, { name: "--skip-crds" }];
  const pre = isOn(flags, "--dry-run") ? undefined : { crds: digest(templated ?? []), flags: engine };
  const renderer =
    templated?.length === 0 ? undefined : await postRenderer(flags, { isHelm4, onlyLook: false, pre }, session.scratch);
  try {
    await helmUpgrade({ ...command, flags: renderer?.flags ?? flags }, renderer?.env);
  } catch (error) {
    say(ifItFails);
    throw error;
  }
  return ((await renderer?.crds()) ?? []).map(({ object }) => object);
}

function helmUpgrade({ release, chart, flags }: HelmArguments, env?: NodeJS.ProcessEnv): Promise<void> {
  return helm(["upgrade", ...written(flags), "--", release, chart], env);
}

/** Of all that these flags give to `--crds`. */
async function textOf(flags: readonly string[]): Promise<string> {
  const crds = flags.flatMap((flag) => /^--crds=(.*)/s.exec(flag)?.[1] ?? []);
  return joinManifest((await readSources({ crds, migrations: [], resources: [] })).crds);
}

/** What the running operator has of these CRDs. */
async function liveCopies({ cluster }: Session, shipped: string): Promise<string> {
  const copies: KubeObject[] = [];
  for (const name of new Set(crdsNamedIn(shipped).map((crd) => crd.name))) {
    const live = await cluster.get(crdPath(name)).catch(ignoring(403));
    if (!live) continue;
    const { apiVersion, kind, spec, metadata } = live;
    const { labels, annotations } = metadata;
    copies.push({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
  }
  return manifestOf(copies);
}

/** As Helm makes it, only sooner: the lock and the backups live there. */
async function createNamespace({ cluster, namespace: name }: Session): Promise<void> {
  const body = { metadata: { name, labels: { name } } };
  const query = { fieldManager: "helm" };
  await cluster.request({ method: "POST", path: pathOf(NAMESPACES), body, query }).catch(ignoring(403, 409));
}
