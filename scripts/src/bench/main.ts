import { availableParallelism, cpus } from "node:os";
import { Argument, program } from "commander";
import { connect } from "../../../hooks/src/cluster/connect.js";
import { inLab, THIS_BUILD, useBuild, type Results } from "./bench.js";
import { items } from "./items.js";
import { kueueOutages } from "./kueue.js";
import { STORAGE_SECTIONS } from "./storage.js";
import { strimziTest } from "./strimzi.js";
import { UPGRADE_SECTIONS } from "./upgrades.js";

const SECTIONS = { ...STORAGE_SECTIONS, ...UPGRADE_SECTIONS, items };

program
  .name("npm run bench --")
  .description(
    "Measures crdlift beside its peers, each section in a lab of its own. docs/reference/performance.md has the method.",
  )
  .addArgument(new Argument("[sections...]", "all, by default").choices([...Object.keys(SECTIONS), "kueue", "test"]))
  .option("--runs <number>", "how many rounds to take the median of", Number, 3)
  .option("--objects <number>", "the base size; other sizes follow from it", Number, 10_000)
  .option("--against <crdlift.js>", "run each section again with another build of the command line")
  .action(async (chosen: string[], { against, ...options }: { runs: number; objects: number; against?: string }) => {
    console.log(
      `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}, medians of ${options.runs}`,
    );
    const isChosen = (name: string): boolean => chosen.length === 0 || chosen.includes(name);
    for (const [name, section] of Object.entries(SECTIONS).filter(([name]) => isChosen(name))) {
      for (const build of against ? [THIS_BUILD, against] : [THIS_BUILD]) {
        useBuild(build);
        await inLab({ apiOnly: name !== "helm" }, async (lab) => {
          const cluster = await connect({ kubeconfig: lab.kubeconfig });
          const results = await section({ lab, cluster, ...options }).finally(() => cluster.close());
          print(build === against ? `${name}, by ${against}` : name, results);
        });
      }
    }
    if (isChosen("test")) console.log(`\n${await strimziTest(options.runs)}`);
    if (isChosen("kueue")) console.log(`\n${await kueueOutages(options.runs)}`);
  });
await program.parseAsync();

function print(section: string, results: Results): void {
  console.log(
    `\n| ${section} | Seconds | CPU | Server CPU | Requests | Writes | Peak RSS, MiB |\n|---|--:|--:|--:|--:|--:|--:|`,
  );
  for (const [side, { seconds, cpu, serverCpu, requests, writes, mebibytes }] of Object.entries(results)) {
    console.log(
      `| ${side} | ${[seconds, cpu, serverCpu].map((time) => time.toFixed(2)).join(" | ")} | ${requests} | ${writes} | ${Math.round(mebibytes)} |`,
    );
  }
}
