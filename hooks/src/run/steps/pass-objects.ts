import { isApiError } from "../../cluster/errors.js";
import { counted, type Finding } from "../../model/finding.js";
import { objectName, type KubeObject } from "../../model/kube.js";
import { usableRecord } from "../../model/record.js";
import type { ObjectPass } from "../../model/step.js";
import type { RunContext } from "../context.js";
import { objectsOf } from "../observe/objects.js";
import { Pool } from "../pool.js";
import type { UpgradeBackup } from "./backup.js";
import { editRecord, shortened } from "./write-crd.js";
import { ObjectWriter } from "./write-object.js";

export interface PassResult {
  isComplete: boolean;
  failures: Finding[];
}

const NAMED_FAILURES = 20;
const SAVE_EVERY_MS = 10_000;
/** An admission webhook may answer a little later than its pod turns ready. */
const WEBHOOK_GRACE_MS = 8_000;

/** One pass over a CRD's objects. One that can't be written is named, and the rest go on. */
export async function passObjects(context: RunContext, pass: ObjectPass, backup: UpgradeBackup): Promise<PassResult> {
  const { cluster, settings, progress, deadline } = context;
  const { name, live, view } = pass.course;
  if (view === undefined) return { isComplete: false, failures: [] };
  const writer = new ObjectWriter(cluster, pass, view, backup);
  const pool = new Pool(cluster, settings.concurrency);
  const cursor = new Cursor(context, pass);
  const failures: Finding[] = [];
  const count = { label: `writing ${name}`, done: 0, total: undefined as number | undefined, rate: 0 };
  const started = Date.now();
  let [listed, written, failed] = [0, 0, 0];

  const write = async (object: KubeObject, mustStore: boolean): Promise<void> => {
    try {
      await writer.write(object, mustStore);
      cursor.end(objectName(object));
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code >= 500 && Date.now() < Math.min(started + WEBHOOK_GRACE_MS, deadline)) {
        return cluster.sleep(1_000).then(() => write(object, mustStore));
      }
      if (failed++ < NAMED_FAILURES) failures.push(notWritten(name, objectName(object), error.message));
    }
    if (mustStore || !pass.rewrite) written++;
    progress.count({ ...count, done: ++count.done, rate: (1_000 * written) / (Date.now() - started + 1) });
  };
  const passAll = async (): Promise<boolean> => {
    for await (const { items, remaining } of objectsOf(
      cluster,
      live,
      view.version,
      pass.revision ? "bodies" : "metadata",
    )) {
      listed += items.length;
      count.total = remaining === undefined ? undefined : listed + remaining;
      for (const object of items) {
        if (Date.now() > deadline) return false;
        const mustStore = cursor.begin(objectName(object));
        await pool.add(() => write(object, mustStore));
      }
      await cursor.saveNowAndThen();
    }
    return true;
  };

  let isComplete = false;
  try {
    const reachedEnd = await passAll();
    await pool.drain();
    isComplete = reachedEnd && failed === 0;
  } finally {
    await pool.drain().catch(() => undefined);
    progress.clear();
    if (!isComplete) await cursor.save();
  }
  if (failed > NAMED_FAILURES)
    failures.push(notWritten(name, undefined, `and ${counted(failed - NAMED_FAILURES, "more object")}`));
  return { isComplete, failures };
}

function notWritten(crd: string, object: string | undefined, reason: string): Finding {
  const remedy = "Fix or delete these objects, or whatever refuses them, and run this again.";
  return { code: "object-not-written", severity: "warning", crd, object, message: shortened(reason), remedy };
}

/** How far a rewrite has come with no gap. Objects are listed in the order of their names, and end in any order. */
class Cursor {
  private position?: string;
  private saved?: string;
  private savedAt = Date.now();
  /** By name, in order: the name before each object that has begun and not ended. */
  private readonly open = new Map<string, string | undefined>();

  constructor(
    private readonly context: RunContext,
    private readonly pass: ObjectPass,
  ) {
    this.position = this.saved = pass.rewrite?.after;
  }

  /** Whether the object still has to be stored again. */
  begin(name: string): boolean {
    if (!this.pass.rewrite || name <= (this.pass.rewrite.after ?? "")) return false;
    this.open.set(name, this.position);
    this.position = name;
    return true;
  }

  end(name: string): void {
    this.open.delete(name);
  }

  async saveNowAndThen(): Promise<void> {
    if (Date.now() - this.savedAt > SAVE_EVERY_MS) await this.save();
  }

  /** If it can't be saved, the next run only does some objects again. */
  async save(): Promise<void> {
    const [firstOpen] = this.open;
    const rewrittenTo = firstOpen ? firstOpen[1] : this.position;
    if (rewrittenTo === this.saved) return;
    [this.saved, this.savedAt] = [rewrittenTo, Date.now()];
    const { name, live } = this.pass.course;
    const since = usableRecord(live.metadata)?.storage?.since;
    await editRecord(
      this.context.cluster,
      name,
      (record) =>
        record.storage && record.storage.since === since
          ? { ...record, storage: { ...record.storage, rewrittenTo } }
          : record,
      true,
    ).catch(() => undefined);
  }
}
