// All that run/ may call. Facts go in, and the exact writes come out.
export { assessCrds, droppedVersions, needsRewrite } from "./assess/crd-upgrade.js";
export { assessLiveCrd, planMigrate } from "./commands/migrate.js";
export { MigratedObject } from "./objects/migrated-object.js";
export { factsNeeded } from "./assess/needs.js";
export { planObjectWrite } from "./objects/object-write.js";
export { planUpgrade } from "./commands/upgrade.js";
export { replacedIn } from "./objects/replaced.js";
export { planRestore } from "./commands/restore.js";
export { FEW_NAMESPACES, ObjectScanner } from "./objects/scan.js";
export { planUninstall } from "./commands/uninstall.js";
