import { join } from "node:path";
import { expect } from "@jest/globals";
import { toolFolder } from "../../scripts/src/lab/tools.js";
import { program } from "./cli.js";
import { run, type Lab } from "./lab.js";

/** Runs, as printed, every command in a remedy. `words` fills in those that the user has to, such as CHART. */
export async function followRemedy(lab: Lab, { remedy = "" }: { remedy?: string }, words: Record<string, string> = {}) {
  const commands = [...remedy.matchAll(/(?:^|: )((?:kubectl|helm|crdlift) .*)$/gm)].map(([, command]) =>
    command.replace(/\S+/g, (word) => words[word] ?? word),
  );
  expect(commands).not.toEqual([]);
  const crdlift = `crdlift() { case $1 in upgrade|migrate) set -- "$@" --settle=1s;; esac; node "${program}" "$@"; }`;
  const PATH = `${await toolFolder(["kubectl", "helm"])}:${process.env.PATH}`;
  const env = { PATH, KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: join(lab.dir, "remedy-cache") };
  return (await run("sh", ["-ec", [crdlift, ...commands].join("\n")], { env })).stdout;
}
