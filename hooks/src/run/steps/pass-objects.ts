import { isApiError } from "../../cluster/errors.js";
import { progressOf, withProgress } from "../../migration/progress.js";
import { counted, type Finding } from "../../model/finding.js";
import { objectName, type KubeObject } from "../../model/kube.js";
import { shortened } from "../../model/refusals.js";
import type { ObjectPass } from "../../plan/step.js";
import type { RunBackup } from "../backup/run-backup.js";
import { isTooDeep, objectTooDeep } from "../../plan/planner.js";
import { Halt, type RunContext } from "../context.js";
import { objectsOf } from "../observe/objects.js";
import { Pool } from "../pool.js";
import { Cursor } from "./cursor.js";
import { EarlyRewrites } from "./early-rewrites.js";
import { editRecord } from "./write-crd.js";
import { AdmissionLoss, ObjectWriter } from "./write-object.js";

export interface PassResult {
  isComplete: boolean;
  failures: Finding[];
}

const NAMED_FAILURES = 20;
/** An admission webhook may answer a little later than its pod turns ready. */
const WEBHOOK_GRACE_MS = 8_000;

/** Stores objects again until `until`, while a write may still land in the old version. */
export async function rewriteEarly(
  context: RunContext,
  pass: ObjectPass,
  backup: RunBackup,
  until: number,
): Promise<EarlyRewrites> {
  const rewritten = new EarlyRewrites();
  await eachObject(context, pass, backup, until, (object, writer) => async () => {
    const left = await writer.write(object, true).catch((error: unknown) => {
      // The pass proper meets it again, and reports it, unless a value is already gone.
      if (error instanceof AdmissionLoss && error.finding.severity === "error")
        context.findings.push(failureOf(pass, object, error));
      else failureOf(pass, object, error);
    });
    if (left) rewritten.add(object, left);
  });
  return rewritten;
}

/** One pass over a CRD's objects. One that can't be written is named, and the rest go on. */
export async function passObjects(
  context: RunContext,
  pass: ObjectPass,
  backup: RunBackup,
  rewritten?: EarlyRewrites,
): Promise<PassResult> {
  const { cluster, deadline } = context;
  const cursor = new Cursor(context, pass);
  const failures: Finding[] = [];
  const graceEnds = Math.min(Date.now() + WEBHOOK_GRACE_MS, deadline);
  let failed = 0;
  const write = async (writer: ObjectWriter, object: KubeObject, mustStore: boolean): Promise<void> => {
    try {
      const left = await writer.write(object, mustStore);
      if (mustStore) rewritten?.noteSecondWrite(object, left);
      cursor.end(objectName(object));
    } catch (error) {
      if (isApiError(error) && error.code >= 500 && Date.now() < graceEnds) {
        return cluster.sleep(1_000).then(() => write(writer, object, mustStore));
      }
      const failure = failureOf(pass, object, error);
      if (failed++ < NAMED_FAILURES || failure.severity === "error") failures.push(failure);
    }
    await cursor.saveNowAndThen();
  };
  let isComplete = false;
  try {
    const reachedEnd = await eachObject(context, pass, backup, deadline, (object, writer) => {
      const mustStore = cursor.begin(objectName(object)) && !rewritten?.covers(object);
      return () => write(writer, object, mustStore);
    });
    isComplete = reachedEnd && failed === 0;
  } finally {
    if (!isComplete) await cursor.save().then(() => noteIntent(context, pass));
  }
  const more = failed - failures.length;
  if (more > 0) failures.push(notWritten(pass.upgrade.name, undefined, `and ${counted(more, "more object")}`));
  return { isComplete, failures };
}

/** What a pass would fail on, going by a dry run of a few of its objects. */
export async function tryPass(context: RunContext, pass: ObjectPass, backup: RunBackup): Promise<Finding[]> {
  const { view } = pass.upgrade;
  if (view === undefined) return [];
  const writer = new ObjectWriter(context, pass, view, backup, true);
  const trials = (pass.samples ?? []).map((object) =>
    writer.write(object, pass.rewrite !== undefined).then(
      () => [],
      (error: unknown) => [failureOf(pass, object, error)],
    ),
  );
  return (await Promise.all(trials)).flat();
}

/** Runs a job for each object, as many at once as the server bears. False if time ran out. */
async function eachObject(
  context: RunContext,
  pass: ObjectPass,
  backup: RunBackup,
  until: number,
  jobFor: (object: KubeObject, writer: ObjectWriter) => () => Promise<void>,
): Promise<boolean> {
  const { cluster, settings, progress } = context;
  const { name, live, view } = pass.upgrade;
  if (view === undefined) return false;
  const writer = new ObjectWriter(context, pass, view, backup);
  const pool = new Pool(cluster, settings.concurrency);
  const started = Date.now();
  let [listed, done] = [0, 0];
  let isComplete = true;
  try {
    pages: for await (const { items, remaining } of objectsOf(
      cluster,
      live,
      view.version,
      writer.needsBodies ? "bodies" : "metadata",
    )) {
      listed += items.length;
      const total = remaining === undefined ? undefined : listed + remaining;
      for (const object of items) {
        if (!(isComplete = Date.now() <= until)) break pages;
        if (writer.needsBodies && isTooDeep(object))
          throw new Halt("failed", [{ ...objectTooDeep(object), crd: name }]);
        const job = jobFor(object, writer);
        await pool.add(async () => {
          await job();
          progress.count({
            label: `writing ${name}`,
            done: ++done,
            total,
            rate: (1_000 * done) / (Date.now() - started + 1),
          });
        });
      }
    }
    await pool.drain();
  } finally {
    await pool.drain().catch(() => undefined);
    progress.clear();
  }
  return isComplete;
}

/** So that `crdlift migrate` knows what was to go, and a rollback that some of it may have. */
export async function noteIntent({ cluster }: RunContext, { upgrade, post }: ObjectPass): Promise<void> {
  if (post === undefined) return;
  await editRecord(
    cluster,
    upgrade.name,
    (record) => (record.spec === upgrade.record?.spec ? withProgress(record, { ...progressOf(record), post }) : record),
    true,
  ).catch(() => undefined);
}

/** Throws an error that is not about the object. */
function failureOf({ upgrade }: ObjectPass, object: KubeObject, error: unknown): Finding {
  if (error instanceof AdmissionLoss) return { ...error.finding, crd: upgrade.name, object: objectName(object) };
  if (!isApiError(error)) throw error;
  return notWritten(upgrade.name, objectName(object), error.message);
}

function notWritten(crd: string, object: string | undefined, reason: string): Finding {
  const remedy = "Fix or delete these objects, or whatever refuses them, and run this again.";
  return { code: "object-not-written", severity: "warning", crd, object, message: shortened(reason), remedy };
}
