import { join } from "node:path";
import { expect } from "@jest/globals";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { crdlift } from "../../support/cli.js";
import { adoptedChart, type HelmRelease } from "../../support/helm.js";
import { repositoryRoot, type Lab, type RunResult } from "../../support/lab.js";

/** The two ways to give crdlift to a chart that knows nothing of it. */
export type Way = "the plugin" | "the adopted chart";
export const WAYS: Way[] = ["the plugin", "the adopted chart"];

export const installPlugin = (lab: Lab): Promise<RunResult> =>
  runHelm("helm4", lab, ["plugin", "install", join(repositoryRoot, "plugin")]);

/** One server has all these upgrades at once, and may take more than a second to notice a storage switch. */
const SETTLE = "6s";

/** Takes a release through upstream charts, in one of those ways. A failure throws, with all that was printed. */
export class Deployer {
  constructor(
    readonly release: HelmRelease,
    readonly way: Way,
  ) {}

  /** The plugin meets a release that plain Helm installed. */
  async install(chart: string, ...flags: string[]): Promise<RunResult> {
    const { release, way } = this;
    if (way === "the adopted chart")
      return release.install(await adoptedChart(chart), `--set=crdlift.settle=${SETTLE}`, "--wait", ...flags);
    return release.helm(["install", release.name, chart, "--create-namespace", "--wait", ...flags]);
  }

  async upgrade(chart: string, ...flags: string[]): Promise<RunResult> {
    const { release, way } = this;
    if (way === "the adopted chart")
      return release.upgrade(await adoptedChart(chart), `--set=crdlift.settle=${SETTLE}`, ...flags);
    return release.helm(["crdlift", "upgrade", release.name, chart, `--crdlift-settle=${SETTLE}`, ...flags]);
  }

  async expectHealthy(): Promise<void> {
    const { lab, name, namespace } = this.release;
    const { findings } = await crdlift(lab, ["doctor", `--release=${name}`, `--namespace=${namespace}`]);
    expect(findings.filter(({ severity }) => severity === "error")).toEqual([]);
  }

  async rollback(revision: number, ...flags: string[]): Promise<RunResult> {
    const { release, way } = this;
    if (way === "the adopted chart") return release.rollback(revision, ...flags);
    return release.helm([
      "crdlift",
      "rollback",
      release.name,
      String(revision),
      `--crdlift-settle=${SETTLE}`,
      ...flags,
    ]);
  }
}
