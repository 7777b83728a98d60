// All that run/ may call. Facts go in, and the exact writes come out.
export { assessCrds, droppedVersions, needsRewrite } from "./crd-upgrade.js";
export { assessLiveCrd, planMigrate } from "./migrate.js";
export { MigratedObject } from "./migrated-object.js";
export { factsNeeded } from "./needs.js";
export { planObjectWrite } from "./object-write.js";
export { planUpgrade } from "./plan.js";
export { replacedIn } from "./replaced.js";
export { planRestore } from "./restore.js";
export { FEW_NAMESPACES, ObjectScanner } from "./scan.js";
export { planUninstall } from "./uninstall.js";
