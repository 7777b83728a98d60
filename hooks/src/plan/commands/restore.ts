import { progressOf } from "../../migration/progress.js";
import { stepsOf } from "../../migration/kinds/index.js";
import { storedVersions, type Crd } from "../../model/crd.js";
import { counted, type Finding } from "../../model/finding.js";
import { equal } from "../../model/json.js";
import { usableRecord, type CrdRecord } from "../../model/record.js";
import type { RunHistory } from "../../model/run-history.js";
import { firstFew } from "../../model/users.js";
import { caBundleOf, normaliseSpec, withCaBundle } from "../../schema/normalise.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { bridgeOf, specTakesAway } from "../specs/bridge.js";
import { hasTried } from "../../model/run-history.js";
import { exactWrite } from "../crds/crd-write.js";
import { describeChange } from "../crds/describe.js";
import { formatPath } from "../../model/path.js";
import { withoutFences } from "../fences/spec.js";
import type { ObjectRestore } from "../objects/restored.js";
import { celRulesLifted } from "../rules/cel-rules-lifted.js";
import { recordUnreadable } from "../rules/record-unreadable.js";
import type { CrdWrite, Plan, Step } from "../step.js";

export interface RestoreFacts {
  crds: { saved: Crd; live?: Crd }[];
  objects: ObjectRestore[];
  /** The objects of which the backup has only some values, and that have been deleted since. */
  deleted: { crd: string; object: string }[];
}

const NAMED_OBJECTS = 100;
const NO_RECORD: CrdRecord = { format: 1, owners: [], stage: "kept", labels: [], annotations: [], migrations: [] };

/** Gives a backup's objects their place and their content again. It takes nothing from the objects made since. */
export function planRestore({ crds, objects, deleted }: RestoreFacts, history: RunHistory): Plan {
  const lives = crds.flatMap(({ live }) => live ?? []);
  const writes = crds.flatMap(({ saved, live }) => restoredCrd(saved, live, history) ?? []);
  const steps = [...writes.map(crdStep), ...objectSteps(objects)];
  const overwritten = objects.filter(({ live }) => live !== undefined);
  const fingerprint = `undo ${overwritten.length}`;
  if (steps[0] && lives.length + overwritten.length > 0 && !hasTried(history, "backup", fingerprint)) {
    const scope = {
      crds: lives.map((live) => ({ ...live, spec: withoutFences(live.spec) })),
      searches: [],
      resources: [],
      overwritten,
      begun: [],
      bytes: 0,
    };
    const description = "back up what is about to change";
    steps.unshift({ wave: steps[0].wave, action: "backup", fingerprint, description, scope });
  }
  const message = "has been deleted since, and the backup has only the values that the upgrade changed";
  const findings = [
    ...deleted
      .slice(0, NAMED_OBJECTS)
      .map((at): Finding => ({ ...at, code: "object-not-written", severity: "info", message })),
    ...lives.flatMap((live) => recordUnreadable({ name: live.metadata.name, live })),
    ...writes.flatMap(({ name, record }) => celRulesLifted(name, [record])),
  ];
  return { steps, later: [], findings };
}

function restoredCrd(saved: Crd, live: Crd | undefined, history: RunHistory): CrdWrite | undefined {
  const spec = normaliseSpec(saved.spec);
  const { name, labels, annotations } = (live ?? saved).metadata;
  // It comes back with no owner, or the next upgrade would prune it again.
  if (live === undefined) {
    return exactWrite(
      { name, labels, annotations, spec },
      { record: NO_RECORD, progress: { steps: {} }, vouches: false },
      false,
      history,
    );
  }
  const record = usableRecord(live.metadata) ?? NO_RECORD;
  const bare = withoutFences(live.spec);
  const merged = bridgeOf(bare, spec, storedVersions(live), stepsOf(record.migrations));
  const wider = specTakesAway(merged, bare) ? withCaBundle(merged, caBundleOf(bare)) : bare;
  // Rule 11: the objects go back to before the steps that have run since, which therefore run again.
  const { steps: now, lists } = progressOf(record);
  const { steps: then } = progressOf(usableRecord(saved.metadata));
  const steps = Object.fromEntries(
    Object.entries(now).map(
      ([key, status]) => [key, then[key] === "finished" || then[key] === "dormant" ? status : "undone"] as const,
    ),
  );
  if (wider === live.spec && equal(steps, now)) return undefined;
  const stage = record.stage === "bridge" ? ("bridge" as const) : ("kept" as const);
  const draft = {
    record: { ...record, stage, input: undefined },
    progress: { steps, lists },
    vouches: isAsRecorded(live, record),
  };
  return exactWrite({ name, labels, annotations, live, spec: wider }, draft, true, history);
}

function crdStep(write: CrdWrite): Step {
  const { name, live, spec } = write;
  const description = live
    ? (describeChange(withoutFences(live.spec), spec) ?? "record that its migrations are undone")
    : "create it again";
  return { wave: "prepare", action: "restore-crd", crd: name, description, write };
}

/** A step for each of the first objects, and one for the rest. */
function objectSteps(objects: ObjectRestore[]): Step[] {
  const common = { wave: "objects", action: "restore-object" } as const;
  const named = objects.slice(0, NAMED_OBJECTS).map((restore): Step => {
    const { crd, object, live, resets } = restore;
    const paths = resets.map(({ path }) => formatPath(path));
    const description = `${live ? `reset ${firstFew(paths, 5)} in` : "create"} ${object}`;
    return { ...common, crd, object, description, objects: [restore] };
  });
  const rest = objects.slice(NAMED_OBJECTS);
  return rest.length > 0
    ? [...named, { ...common, description: `restore ${counted(rest.length, "more object")}`, objects: rest }]
    : named;
}
