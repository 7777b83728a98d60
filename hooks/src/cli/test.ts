import { InvalidArgumentError, type Command } from "commander";
import { loadComparison, type ComparisonOptions } from "../authoring/releases.js";
import { showValues } from "../model/hidden.js";
import { loadCases } from "../trial/cases.js";
import { testMigrations } from "../trial/report.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

interface TestOptions extends CommonOptions, ComparisonOptions {
  cases?: string[];
  seed: number;
}

export function addTest(program: Command): void {
  const description = "try migrations on generated objects and on your own cases, without a cluster";
  const example = "crdlift test released/crds crds --migrations migrations --cases cases.yaml";
  withValueFlags(defineCommand(program, "test <old> <new>", description, example))
    .option("--migrations <path>", "the migrations to test; a chart brings its own", repeated(String))
    .option("--cases <path>", "objects, each with its expected result or refusal", repeated(String))
    .option("--seed <number>", "the same seed gives the same objects", seed, 1)
    .option("--allow <code[=crd][:path]>", "a change that is left open on purpose, as for diff", repeated(String))
    .action((before: string, after: string, options: TestOptions) => {
      showValues();
      return runCommand(options, async () => {
        const comparison = await loadComparison({ before, after }, options);
        return testMigrations(comparison, await loadCases(options.cases ?? []), options.seed);
      });
    });
}

function seed(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number of at most 15 digits.");
}
