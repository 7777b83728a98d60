import { existsSync } from "node:fs";
import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { askHelm } from "../helm/programs.js";
import { isChartFolder } from "../load/chart.js";
import { isOn, only, valueOf, without, written, type Flag, type HelmArguments } from "./arguments.js";

/** Those that choose the chart. */
const CHOICE = [
  "--repo",
  "--version",
  "--devel",
  "--verify",
  "--keyring",
  "--username",
  "--password",
  "--pass-credentials",
];
const TRANSPORT = ["--ca-file", "--cert-file", "--key-file", "--insecure-skip-tls-verify", "--plain-http"];
const SETTINGS = ["--registry-config", "--repository-config", "--repository-cache"];

/** The same command, with the chart on disk. Helm gets that very copy, so a tag that moves meanwhile can't matter. */
export async function withLocalChart(given: HelmArguments, scratch: string): Promise<HelmArguments> {
  const { chart, flags } = given;
  if (existsSync(chart) && !valueOf(flags, "--repo")) {
    // Helm would do these only after the CRDs had been read.
    if (isOn(flags, "--verify")) await askHelm(["verify", chart, ...written(only(flags, ["--keyring"]))]);
    if (isOn(flags, "--dependency-update") && isChartFolder(chart)) await updateIfMissing(chart);
    return given;
  }
  return {
    ...given,
    chart: await pull(chart, flags, scratch),
    flags: without(flags, CHOICE),
  };
}

/** Gives the path of the archive. */
export async function pull(chart: string, flags: readonly Flag[], scratch: string): Promise<string> {
  const folder = join(scratch, "pulled");
  await mkdir(folder);
  const options = written(only(flags, [...CHOICE, ...TRANSPORT, ...SETTINGS]));
  await askHelm(["pull", `--destination=${folder}`, ...options, "--", chart]);
  const [archive = ""] = (await readdir(folder)).filter((name) => !name.endsWith(".prov"));
  return join(folder, archive);
}

async function updateIfMissing(chart: string): Promise<void> {
  if (/\smissing\s*$/m.test(await askHelm(["dependency", "list", chart])))
    await askHelm(["dependency", "update", chart]);
}
