import { crdHookRefusal, crdHooksIn } from "../helm/crd-hooks.js";
import { draftsOf, filesOf } from "../helm/draft.js";
import { hookedCrds, type Rendered } from "../helm/manifest.js";
import { partition } from "../helm/partition.js";
import { renderFiles, type RenderOptions } from "../helm/render.js";
import type { Chart } from "../load/chart.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { adopt, type Adopted, type AdoptOptions } from "./adopt.js";
import { crdNotMoved } from "./move-templates.js";

/** Helm has the last word: a template that it renders a CRD from is moved, and the copy is rendered to see that none is left. */
export async function adoptAndVerify(
  chart: Chart,
  library: Chart,
  options: AdoptOptions & RenderOptions,
): Promise<Adopted> {
  const render = (files: Map<string, Buffer>): Promise<Rendered[] | InputError> =>
    renderFiles(files, chart.origin, options).catch((error: unknown) =>
      error instanceof InputError ? error : Promise.reject(error as Error),
    );
  const before = await render(filesOf(await draftsOf(chart)));
  const rendered = before instanceof InputError ? [] : partition(before).crds;
  const crdTemplates = rendered.map(({ source = "" }) => source.replace(/^[^/]+\/(?:charts\/[^/]+\/)*/, ""));
  const adopted = await adopt(chart, library, { ...options, crdTemplates });
  const withFindings = (...more: Finding[]): Adopted => ({ ...adopted, findings: [...adopted.findings, ...more] });
  if (before instanceof InputError)
    return withFindings(notRendered("info", `the chart was only read: ${before.reason}`));

  const after = await render(adopted.files);
  if (after instanceof InputError) {
    // Too large for Helm's Secret, it still serves under Argo CD.
    return withFindings(
      notRendered(after.reason.includes("crdlift.sizeCheck") ? "warning" : "error", `the copy: ${after.reason}`),
    );
  }
  const left = partition(after).crds.flatMap(({ object: { metadata }, source = "" }) =>
    adopted.findings.some(({ crd }) => crd === metadata.name)
      ? []
      : crdNotMoved({ prefix: "" }, { path: source, crds: [metadata] }, "it is still rendered"),
  );
  const remedy =
    "Turn it off with --set, here and in the release's values. If it is harmless, give --allow own-crd-hook.";
  const hooks = crdHooksIn(after, options.release ?? "release-name").map((hook) => crdHookRefusal(hook, remedy));
  return { ...withFindings(...left, ...hooks), crds: [...new Set([...adopted.crds, ...hookedCrds(after)])] };
}

function notRendered(severity: Finding["severity"], message: string): Finding {
  return { code: "chart-not-rendered", severity, message };
}
