import { setFlagsFromString } from "node:v8";
import { Option, type Command } from "commander";
import type { Report } from "../model/report.js";
import { runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";

export const CLUSTERS_AT_ONCE = 4;

/** Lets a command take several contexts. */
export function withContextFlags(command: Command): Command {
  const context = command.options.find(({ long }) => long === "--context");
  if (context) context.argParser(repeated(String)).description += "; can be repeated";
  return command.addOption(new Option("--all-contexts", "ask every context of the kubeconfig").conflicts("context"));
}

export async function runOnFleet(options: Omit<CommonOptions, "context">, work: () => Promise<Report>): Promise<void> {
  // Each cluster leaves megabytes of schemas behind. Left alone, V8 lets them pile up to twice the memory.
  setFlagsFromString("--optimize-for-size");
  await runCommand(options, work);
  // A credential plugin that hangs would keep this process alive.
  process.stdout.write("", () => setTimeout(() => process.exit(), 1_000).unref());
}
