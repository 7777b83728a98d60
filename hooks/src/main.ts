#!/usr/bin/env node
import { runProgram } from "./cli/hook-program.js";
import { buildProgram } from "./cli/program.js";

await runProgram(buildProgram());
