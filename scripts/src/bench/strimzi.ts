import { join } from "node:path";
import { repositoryRoot } from "../lab/lab.js";
import { run } from "../lab/process.js";
import { medianOf, takeTurns } from "./measure.js";

/** How long `crdlift test` takes on Strimzi's CRDs, with the migration that comes with crdlift. It needs no lab. */
export async function strimziTest(runs: number): Promise<string> {
  const checkouts = process.env.CRDLIFT_STRIMZI;
  if (!checkouts) return "Skipping `test`: set CRDLIFT_STRIMZI to a folder with Strimzi's 0.45.2 and 1.0.0.";
  const shipped = join(repositoryRoot, "examples/migrations");
  const args = [
    join(repositoryRoot, "dist/crdlift.js"),
    "test",
    ...["0.45.2", "1.0.0"].map((tag) => join(checkouts, tag, "install/cluster-operator")),
    `--migrations=${join(shipped, "strimzi")}`,
    `--cases=${join(shipped, "cases/strimzi.yaml")}`,
    "--output=json",
  ];
  const { test: rounds = [] } = await takeTurns(runs, {
    async test() {
      const started = performance.now();
      const { objects } = JSON.parse((await run(process.execPath, args)).stdout) as { objects: number };
      return { objects, seconds: (performance.now() - started) / 1_000 };
    },
  });
  const seconds = medianOf(rounds.map((round) => round.seconds)).toFixed(1);
  return `| test | Seconds | Objects |\n|---|--:|--:|\n| Strimzi 0.45.2 to 1.0.0 | ${seconds} | ${rounds[0]?.objects} |`;
}
