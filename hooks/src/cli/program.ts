import type { Command } from "commander";
import { addAdopt } from "./adopt.js";
import { addBackups } from "./backups.js";
import { addConvert } from "./convert.js";
import { addDiff } from "./diff.js";
import { addNodeRoot } from "./doctor-node.js";
import { addDoctor } from "./doctor.js";
import { addHelm } from "./helm.js";
import { programOf } from "./hook-program.js";
import { addInject } from "./inject.js";
import { addMigrate } from "./migrate.js";
import { addPack } from "./pack.js";
import { addFleetPlan } from "./plan-fleet.js";
import { addRestore } from "./restore.js";
import { addStatus } from "./status.js";
import { addTest } from "./test.js";
import { addUninstall } from "./uninstall.js";
import { addUpgrade } from "./upgrade.js";

/** The whole command line. */
export function buildProgram(): Command {
  return programOf([
    addFleetPlan,
    addUpgrade,
    addMigrate,
    addUninstall,
    addDoctor,
    addNodeRoot,
    addStatus,
    addBackups,
    addRestore,
    addConvert,
    addDiff,
    addTest,
    addAdopt,
    addInject,
    addPack,
    addHelm,
  ]);
}
