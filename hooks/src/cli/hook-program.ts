import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { InputError } from "../model/input-error.js";
import { plainLines } from "../report/plain.js";
import { BAD_INPUT, reportFailure } from "./command.js";
import { addDoctor } from "./doctor.js";
import { addPlan } from "./plan.js";
import { addUninstall } from "./uninstall.js";
import { addUpgrade } from "./upgrade.js";

/** Set by the bundler. */
declare const CRDLIFT_VERSION: string | undefined;

/** The commands that the library chart's pods run, and `plan`, which their bundle has always had. */
export function buildHookProgram(): Command {
  return programOf([addPlan, addUpgrade, addUninstall, addDoctor]);
}

export function programOf(commands: ((program: Command) => void)[]): Command {
  const program = new Command("crdlift")
    .description("Checks, applies, migrates and prunes Kubernetes CRDs.")
    .version(typeof CRDLIFT_VERSION === "string" ? CRDLIFT_VERSION : "unbundled")
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(plainLines(text).join("\n")) });
  for (const add of commands) add(program);
  return program;
}

export async function runProgram(program: Command): Promise<void> {
  // V8 would let garbage grow to several times the live heap, which a thousand CRDs make large.
  setFlagsFromString("--heap-growing-percent=30");
  // Compiling the schema walks with their callees inlined takes more CPU than it saves in a run.
  setFlagsFromString("--no-turbo-inlining");
  // A reader that has gone, such as `head`, must not stop an upgrade halfway.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  try {
    await program.parseAsync();
  } catch (error) {
    const output = /(^| )(--output[= ]|-o ?)json( |$)/.test(process.argv.join(" ")) ? "json" : "text";
    if (!(error instanceof CommanderError)) return reportFailure({ output }, error);
    // Commander has printed its help, or its own message.
    if (error.exitCode === 0) process.exitCode = 0;
    else if (output === "text") process.exitCode = BAD_INPUT;
    else await reportFailure({ output }, new InputError(error.message.replace(/^error: /, "")));
  }
}
