// All that run/ may call. Facts go in, and the exact writes come out.
export { assessCrds, droppedVersions, needsRewrite } from "./assess/crd-upgrade.js";
export { assessLiveCrd, planMigrate } from "./commands/migrate.js";
export { MigratedObject } from "./objects/migrated-object.js";
export { factsNeeded } from "./assess/needs.js";
export { planObjectWrite, readsAsDefault } from "./objects/object-write.js";
export { planUpgrade } from "./commands/upgrade.js";
export { replacedIn } from "./objects/replaced.js";
export { planRestore } from "./commands/restore.js";
export { FEW_NAMESPACES, ObjectScanner } from "./objects/scan.js";
export { planUninstall } from "./commands/uninstall.js";
export { closedToCreates, isFence, withoutFences } from "./fences/spec.js";
export { isUndo, liveFor, resetsFor, withResets } from "./objects/restored.js";
export { recallsFor } from "./objects/recalls.js";
export { losesValue, stepsKnownTo, takenFrom, takenIn, undoOf } from "./objects/undo.js";
export { isTooDeep, objectTooDeep } from "./rules/object-too-deep.js";
export { whyNoLookIsNeeded } from "./removal/in-use.js";
