import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { readableVersion, versionNamed, type Crd } from "../../model/crd.js";
import { counted, hasError, shellWord } from "../../model/finding.js";
import { InputError } from "../../model/input-error.js";
import { objectName, splitApiVersion, type KubeObject } from "../../model/kube.js";
import type { Report, ReportedStep } from "../../model/report.js";
import type { CrdWrite } from "../../model/step.js";
import { describeChange } from "../../plan/describe.js";
import { restoredCrd } from "../../plan/restore-crd.js";
import { DamagedBackup, entriesOf, type BackupIndex, type Entry } from "../backup/format.js";
import { addToBackup, newBackup, storeFor } from "../backup/take.js";
import { Halt, type RunContext } from "../context.js";
import { withLock } from "../lock.js";
import { readCrd } from "../observe/crds.js";
import { failureReport } from "../outcome.js";
import { mapFew } from "../pool.js";
import { dryRun } from "../preflight.js";
import { shortened, waitUntilServed, writeCrd } from "../steps/write-crd.js";
import { differences, restoreObject, type Saved } from "./object.js";

type Differing = Saved & { live?: KubeObject };

const BATCH = 50;
const NAMED_OBJECTS = 100;

/** Brings back a backup's values, or without `yes` says what that would change. */
export async function restore(context: RunContext, id: string | undefined, yes: boolean): Promise<Report> {
  const store = storeFor(context);
  const index = (await store.list(id === undefined ? undefined : "all")).findLast((other) =>
    id === undefined ? other.reason !== "restore" : other.id === id,
  );
  if (index === undefined) {
    throw new InputError(
      `there is no backup${id ? ` ${id}` : ""} of this release in ${store.where}; see \`crdlift backups\``,
    );
  }
  const run = new Restore(context, index);
  try {
    const steps = await run.preview();
    if (steps.length === 0)
      return { status: "unchanged", steps, findings: [], summary: `Everything is as in ${index.id}.` };
    const summary = `Nothing was changed. To restore this, pass: ${shellWord(index.id)} --yes`;
    if (!yes) return { status: "planned", steps, findings: [], summary };
    await withLock(context, () => run.perform());
  } catch (error) {
    const cause = error instanceof DamagedBackup ? new InputError(error.message) : error;
    return failureReport(cause, run.done, context.findings);
  }
  if (hasError(context.findings)) return failureReport(new Halt("refused", []), run.done, context.findings);
  return { status: "done", steps: run.done, findings: context.findings, summary: `Restored ${index.id}.` };
}

class Restore {
  readonly done: ReportedStep[] = [];
  private readonly savedCrds: Crd[] = [];
  /** Where in the backup each object's latest copy is. */
  private readonly latest = new Map<string, number>();
  private readonly liveCrds = new Map<string, Crd | undefined>();

  constructor(
    private readonly context: RunContext,
    private readonly index: BackupIndex,
  ) {}

  /** Reads the whole backup, so that a damaged one is found before anything is written. */
  async preview(): Promise<ReportedStep[]> {
    for await (const [position, entry] of this.entries()) {
      if ("crd" in entry) this.savedCrds.push(entry.crd);
      else this.latest.set(keyOf(entry), position);
    }
    const writes = await this.crdWrites();
    const rejections = (await mapFew(writes, (write) => dryRun(this.context.cluster, [write]))).flat();
    if (rejections.length > 0) throw new Halt("refused", rejections);
    const steps = new Steps(writes.map(crdStep));
    for await (const batch of this.differing()) for (const object of batch) steps.add(object);
    return steps.all();
  }

  async perform(): Promise<void> {
    const { cluster, findings } = this.context;
    const writes = await this.crdWrites();
    const undo = newBackup(this.context, "restore");
    if (await addToBackup(this.context, undo, this.overwritten())) {
      this.done.push({
        action: "backup",
        backup: undo.id,
        description: `back up what is about to change, as ${undo.id}`,
      });
    }
    for (const write of writes) {
      await writeCrd(cluster, write);
      this.done.push(crdStep(write));
    }
    await waitUntilServed(this.context, writes);
    await this.crdWrites();
    const steps = new Steps([]);
    for await (const batch of this.differing()) {
      await mapFew(batch, async (saved) => {
        try {
          await restoreObject(cluster, saved);
          steps.add(saved);
        } catch (error) {
          if (!isApiError(error)) throw error;
          const [crd, object, message] = [crdOf(saved), objectName(saved.object), shortened(error.message)];
          if (findings.length < NAMED_OBJECTS)
            findings.push({ code: "object-not-written", severity: "error", crd, object, message });
        }
      });
    }
    this.done.push(...steps.all());
  }

  private async crdWrites(): Promise<CrdWrite[]> {
    const writes = await mapFew(this.savedCrds, async (saved) => {
      const live = await readCrd(this.context.cluster, saved.metadata.name);
      this.liveCrds.set(saved.metadata.name, live);
      return restoredCrd(saved, live);
    });
    return writes.filter((write) => write !== undefined);
  }

  private async *overwritten(): AsyncGenerator<Entry> {
    for (const crd of this.liveCrds.values()) if (crd) yield { crd };
    for await (const batch of this.differing()) {
      for (const { plural, live } of batch) if (live) yield { plural, risks: [], object: live };
    }
  }

  private async *entries(): AsyncGenerator<[number, Entry]> {
    let position = 0;
    for await (const entry of entriesOf(storeFor(this.context), this.index)) yield [position++, entry];
  }

  private async *differing(): AsyncGenerator<Differing[]> {
    const batch: Saved[] = [];
    const compared = async (): Promise<Differing[]> => {
      const all = await mapFew(batch.splice(0), async (saved) => ({ ...saved, live: await this.current(saved) }));
      return all.filter(({ object, live }) => live === undefined || differences(object, live).length > 0);
    };
    for await (const [position, entry] of this.entries()) {
      if ("object" in entry && this.latest.get(keyOf(entry)) === position) batch.push(entry);
      if (batch.length >= BATCH) yield await compared();
    }
    yield await compared();
  }

  /** The saved version may not be served until the CRD has been restored. */
  private current(saved: Saved): Promise<KubeObject | undefined> {
    const resource = resourceAt(saved.object.apiVersion, saved.plural);
    const spec = this.liveCrds.get(crdOf(saved))?.spec;
    const other = spec && !versionNamed(spec, resource.version)?.served ? readableVersion(spec)?.name : undefined;
    return this.context.cluster.get(pathOf({ ...resource, version: other ?? resource.version }, saved.object.metadata));
  }
}

/** A step for each of the first objects, and one for the rest. */
class Steps {
  private objects = 0;

  constructor(private readonly steps: ReportedStep[]) {}

  add(saved: Differing): void {
    if (this.objects++ >= NAMED_OBJECTS) return;
    const object = objectName(saved.object);
    const paths = saved.live && differences(saved.object, saved.live);
    const what = paths ? `put back ${paths.slice(0, 5).join(", ")}${paths.length > 5 ? ", …" : ""} in` : "create";
    this.steps.push({ action: "restore-object", crd: crdOf(saved), object, description: `${what} ${object}` });
  }

  all(): ReportedStep[] {
    const description = `restore ${counted(this.objects - NAMED_OBJECTS, "more object")}`;
    return this.objects > NAMED_OBJECTS ? [...this.steps, { action: "restore-object", description }] : this.steps;
  }
}

function crdStep({ name, live, spec }: CrdWrite): ReportedStep {
  return {
    action: "restore-crd",
    crd: name,
    description: (live && describeChange(live.spec, spec)) ?? "create it again",
  };
}

function crdOf({ plural, object }: Saved): string {
  return [plural, splitApiVersion(object.apiVersion).group].filter(Boolean).join(".");
}

function keyOf(saved: Saved): string {
  return `${crdOf(saved)} ${objectName(saved.object)}`;
}
