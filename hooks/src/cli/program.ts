import type { Command } from "commander";
import { buildHookProgram } from "./hook-program.js";
import { addTools } from "./tools.js";

/** The whole command line. */
export function buildProgram(): Command {
  const program = buildHookProgram();
  addTools(program);
  return program;
}
