/** What a chart's templates give, by a dry run of the user's own command: values, lookups and post-renderer are all as they will be. */
import { mayRenderCrds } from "../helm/chart-contents.js";
import { draftsOf } from "../helm/draft.js";
import { withoutCrdHooks } from "../helm/hook-switch.js";
import type { Rendered } from "../helm/manifest.js";
import { objectsOf, partition, type Partition } from "../helm/partition.js";
import { askHelm, Exit } from "../helm/programs.js";
import type { Finding } from "../model/finding.js";
import { isObject, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOn, without, written, type HelmArguments } from "./arguments.js";
import { guardedCrds } from "./guarded-crds.js";
import { postRenderer } from "./post-renderer.js";
import { allowed, report } from "./session.js";
import type { Subject } from "./subject.js";
import { parseAnswer } from "./values.js";

export interface Templated {
  /** The user's, with any CRD hook of the chart's own turned off. */
  command: HelmArguments;
  crds: KubeObject[];
  /** This release's CRDs that the chart renders only while the cluster lacks them. */
  guarded: KubeObject[];
  migrations: KubeObject[];
}

interface DryRun extends Partition {
  command: HelmArguments;
  /** Those that Helm 3 shows to no post-renderer. */
  hooks: Rendered[];
  documents: Rendered[];
}

/** Undefined where the chart can't be rendered before its crds/ are served. Ends the run at a CRD that can't be protected. */
export async function templatedBy(subject: Subject): Promise<Templated | undefined> {
  const { session, command, chart, values } = subject;
  const hasCrdFiles = values.enabled.charts.some(({ files }) => files.some(({ path }) => path.startsWith("crds/")));
  let first: DryRun;
  try {
    first = await dryRun(subject, command);
  } catch (error) {
    // A template may insist on a kind from the chart's own crds/, which Helm would have installed first.
    const isInTemplate = error instanceof Exit && /execution error|lookup/.test(error.reason);
    if (hasCrdFiles && isInTemplate && !mayRenderCrds(await draftsOf(chart), values.enabled)) return undefined;
    throw error;
  }
  // Helm reuses the last values only while it is given none, so they go along with a setting.
  const withSet = (set: string[]): Promise<DryRun> => {
    const flags = [{ name: "--values", value: values.file }, ...command.flags, { name: "--set", value: set.join() }];
    return dryRun(subject, { ...command, flags });
  };
  const allowing = "give --crdlift-allow own-crd-hook";
  const options = { chart, release: session.release, hasCrdFiles, allow: allowed(session), allowing };
  const hooksRun = !isOn(command.flags, "--no-hooks");
  const { rendered, findings } = hooksRun
    ? await withoutCrdHooks(first, withSet, options)
    : { rendered: first, findings: [] };
  const guarded = await guardedCrds(subject, objectsOf(partition(rendered.documents).crds));
  report(session, [...findings, ...(hooksRun ? crdsThatAreHooks(rendered.hooks) : []), ...guarded.findings]);
  return {
    command: rendered.command,
    crds: objectsOf(rendered.crds).map(withoutCa),
    guarded: guarded.crds.map(withoutCa),
    migrations: objectsOf(rendered.migrations),
  };
}

async function dryRun({ session, isHelm4, dryRunFlag }: Subject, command: HelmArguments): Promise<DryRun> {
  const flags = without(command.flags, ["--output", "--dry-run", "--create-namespace"]);
  const renderer = await postRenderer(flags, { isHelm4, onlyLook: true }, session.scratch);
  const args = [...written(renderer.flags), "--install", dryRunFlag, "--skip-crds", "--output=json"];
  const answer = parseAnswer(await askHelm(["upgrade", ...args, "--", command.release, command.chart], renderer.env));
  const hooks = (answer.hooks ?? []).map(({ manifest, path }) => ({ text: manifest, source: path }));
  const sorted = await renderer.result();
  const crds = objectsOf(sorted.crds).map((crd) => ({ text: stringifyJson(crd) }));
  return { ...sorted, command, hooks, documents: [...crds, ...sorted.rest, ...hooks] };
}

/** A chart may make a new CA at each render, and no pod will have a certificate from this one's. */
function withoutCa(crd: KubeObject): KubeObject {
  const clientConfig = valueAt(crd, ["spec", "conversion", "webhook", "clientConfig"]);
  if (isObject(clientConfig)) delete clientConfig.caBundle;
  return crd;
}

function crdsThatAreHooks(hooks: Rendered[]): Finding[] {
  return partition(hooks).crds.map(({ object, source }) => ({
    code: "crd-unprotected",
    severity: "error",
    crd: object.metadata.name,
    message: `is a Helm hook, in ${source}, which Helm 3 applies itself, unchecked`,
    remedy: "Use Helm 4 or `crdlift adopt`, or give --crdlift-allow crd-unprotected.",
  }));
}
