import { ownHookFinding, ownHooksIn } from "../adopt/own-hooks.js";
import { mayRenderCrds } from "../helm/chart-contents.js";
import { definitionsOf } from "../helm/crd-templates.js";
import { draftsOf, type Draft } from "../helm/draft.js";
import { takeCrds } from "../helm/manifest.js";
import { askHelm, Exit } from "../helm/programs.js";
import type { Chart } from "../load/chart.js";
import type { Enabled } from "../load/subcharts.js";
import type { Finding } from "../model/finding.js";
import { isObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOn, without, written, type HelmArguments } from "./arguments.js";
import { postRenderer } from "./post-renderer.js";
import type { Session } from "./session.js";

export interface Templated {
  /** Undefined where the chart can't be rendered yet. */
  crds?: KubeObject[];
  findings: Finding[];
}

/** The CRDs of a dry run of the user's own command, so that values, lookups and the post-renderer are all as they will be. */
export async function templatedCrds(
  session: Session,
  command: HelmArguments,
  isHelm4: boolean,
  chart: Chart,
  enabled: Enabled,
): Promise<Templated> {
  const drafts = await draftsOf(chart);
  const hooksRun = !isOn(command.flags, "--no-hooks");
  const findings = hooksRun ? ownHookFindings(drafts, enabled) : [];

  const flags = without(command.flags, ["--output", "--dry-run", "--create-namespace"]);
  const renderer = await postRenderer(flags, { isHelm4, onlyLook: true }, session.scratch);
  const dryRun = ["--install", "--dry-run=server", "--skip-crds", "--output=json"];
  let answer: string;
  try {
    answer = await askHelm(
      ["upgrade", ...written(renderer.flags), ...dryRun, "--", command.release, command.chart],
      renderer.env,
    );
  } catch (error) {
    // A template may insist on a kind from the chart's own crds/, which Helm would have installed first.
    const hasFiles = enabled.charts.some(({ files }) => files.some(({ path }) => path.startsWith("crds/")));
    const isInTemplate = error instanceof Exit && /execution error|lookup/.test(error.reason);
    if (hasFiles && isInTemplate && !mayRenderCrds(drafts, enabled)) return { findings };
    throw error;
  }
  if (hooksRun) findings.push(...crdsThatAreHooks(answer));
  return { crds: (await renderer.crds()).map(({ object }) => withoutCa(object)), findings };
}

/** A chart may make a new CA at each render, and no pod will have a certificate from this one's. */
function withoutCa(crd: KubeObject): KubeObject {
  const clientConfig = valueAt(crd, ["spec", "conversion", "webhook", "clientConfig"]);
  if (isObject(clientConfig)) delete clientConfig.caBundle;
  return crd;
}

function ownHookFindings(drafts: Draft[], { charts, valuesOf }: Enabled): Finding[] {
  const enabledDrafts = drafts.filter(({ chart }) => charts.includes(chart));
  return ownHooksIn(enabledDrafts, definitionsOf(drafts))
    .filter(({ draft, value }) => value === undefined || valueAt(valuesOf.get(draft.chart), value))
    .map((hook) => ownHookFinding(hook, false));
}

/** From Helm's JSON output, since Helm 3 shows a post-renderer no hook. */
function crdsThatAreHooks(answer: string): Finding[] {
  const { hooks } = JSON.parse(answer.slice(answer.search(/^\{/m))) as { hooks?: { manifest: string; path: string }[] };
  const documents = (hooks ?? []).map(({ manifest, path }) => ({ text: manifest, source: path }));
  return takeCrds(documents).crds.map(({ object, source }) => ({
    code: "crd-unprotected",
    severity: "error",
    crd: object.metadata.name,
    message: `is a Helm hook, in ${source}, which Helm 3 applies itself, unchecked`,
    remedy: "Use Helm 4 or `crdlift adopt`, or give --crdlift-allow crd-unprotected.",
  }));
}
