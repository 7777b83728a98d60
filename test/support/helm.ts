import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { test } from "@jest/globals";
import { parseAllDocuments } from "yaml";
import { runHelm, type HelmVersion } from "../../scripts/src/lab/helm.js";
import { program } from "./cli.js";
import { isFull } from "./full.js";
import { scratchFolder, Widgets } from "./helm-charts.js";
import { run, toolPath, type Lab, type RunResult } from "./lab.js";

export type { HelmVersion };
export const HELMS: HelmVersion[] = ["helm3", "helm4"];

/** One release in a namespace of its own name, unless another is given. Storage switches settle in a second. */
export class HelmRelease {
  constructor(
    readonly lab: Lab,
    readonly version: HelmVersion,
    readonly name: string,
    readonly namespace = name,
  ) {}

  /** Helm 4 has another name for it. */
  get atomic(): string {
    return this.version === "helm3" ? "--atomic" : "--rollback-on-failure";
  }

  helm(args: string[], allowFailure = false): Promise<RunResult> {
    return runHelm(this.version, this.lab, [...args, "--namespace", this.namespace], { allowFailure });
  }

  async install(chart: string, ...flags: string[]): Promise<RunResult> {
    const args = ["install", this.name, chart, "--create-namespace", "--set=crdlift.settle=1s", ...flags];
    return this.helm(args).catch(async (error: Error) => {
      // Helm 4 can look a kind up before the CRD that it has just written from crds/ is served.
      if (!existsSync(join(chart, "crds")) || !error.message.includes("ensure CRDs are installed first")) throw error;
      await sleep(3_000);
      return this.helm(args);
    });
  }

  upgrade(chart: string, ...flags: string[]): Promise<RunResult> {
    return this.helm(["upgrade", this.name, chart, "--set=crdlift.settle=1s", ...flags]);
  }

  rollback(revision: number, ...flags: string[]): Promise<RunResult> {
    return this.helm(["rollback", this.name, String(revision), ...flags]);
  }

  uninstall(...flags: string[]): Promise<RunResult> {
    return this.helm(["uninstall", this.name, ...flags]);
  }

  /** For an upgrade that is meant to fail: gives all that Helm printed. */
  async failedUpgrade(chart: string, ...flags: string[]): Promise<string> {
    const result = await this.helm(["upgrade", this.name, chart, "--set=crdlift.settle=1s", ...flags], true);
    if (result.code === 0) throw new Error(`the upgrade succeeded:\n${outputOf(result)}`);
    return outputOf(result);
  }

  /** An object in the release's namespace. */
  get(resource: string, name: string) {
    return this.lab.get(resource, name, "-n", this.namespace);
  }

  async status(): Promise<string> {
    return JSON.parse((await this.helm(["status", this.name, "--output=json"])).stdout).info.status;
  }

  /** The size of the newest revision, as the Secret's limit counts it. */
  async storedBytes(): Promise<number> {
    const { items } = await this.lab.get("secrets", "-n", this.namespace, "-l", "owner=helm,status=deployed");
    return Buffer.from(items[0].data.release, "base64").length;
  }
}

type ReleaseTest = (release: HelmRelease, widgets: Widgets) => Promise<void>;
let releases = 0;
let turns = 0;

/** Both Helms in the full run. Otherwise they take turns. */
export function someHelms(): typeof HELMS {
  return isFull ? HELMS : [HELMS[turns++ % 2]];
}

/** Runs a test beside others. It gets a release, and a kind, that no other test has. */
export function testOnHelm(lab: Lab, title: string, body: ReleaseTest): void {
  for (const version of someHelms()) {
    const id = `${version}-${++releases}`;
    test.concurrent(`${title}, on ${version}`, () => body(new HelmRelease(lab, version, id), new Widgets(id)));
  }
}

export const slowTestOnHelm: typeof testOnHelm = isFull ? testOnHelm : (_, title) => test.skip(title, () => undefined);

/** All that Helm printed, hooks' logs included. */
export const outputOf = ({ stdout, stderr }: RunResult): string => stdout + stderr;

/** `helm template`, parsed, with no cluster. */
export async function render(chart: string, flags: string[] = [], version: HelmVersion = "helm3", release = "demo") {
  const args = ["template", release, chart, "--namespace=apps", ...flags];
  const { stdout } = await run(await toolPath(version), args, { env: { KUBECONFIG: join(tmpdir(), "no-kubeconfig") } });
  return parseAllDocuments(stdout, { version: "1.1" })
    .map((document) => document.toJS())
    .filter(Boolean);
}

/** The folder that the built command's `adopt` writes. */
export async function adoptedChart(chart: string): Promise<string> {
  const out = scratchFolder();
  await run(process.execPath, [program, "adopt", chart, "--out", out], { env: { HELM_BIN: await toolPath("helm3") } });
  return out;
}
