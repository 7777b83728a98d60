import { ignoring } from "../../cluster/errors.js";
import { readVersions } from "../../cluster/read-versions.js";
import { describeWebhook } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { failures } from "../../model/reading.js";
import { usableRecord } from "../../model/record.js";
import type { StepOf } from "../../plan/step.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { Halt, type RunContext } from "../context.js";
import { readCrd } from "../observe/crds.js";
import { poll, waitOnOperator } from "../wait.js";
import { waitUntilServed, writeCrd } from "./write-crd.js";

type Wait = StepOf<"wait-webhook">;

/** A webhook may answer a little later than its pod turns ready. */
const BRIEF_MS = 10_000;
const UNDO_MS = 15_000;

/** Until objects can be read at each version. Every CRD whose webhook never answers gets back what it had. */
export async function waitForWebhooks(context: RunContext, steps: Wait[]): Promise<void> {
  const faults = new Map(steps.map((step) => [step, ""]));
  const probe = async (patience: Wait["patience"]): Promise<string | undefined> => {
    const pending = [...faults.keys()].filter((step) => step.patience === patience);
    for (const step of pending) {
      const [failure] = failures((await readVersions(context.cluster, step.spec).catch(ignoring(403))) ?? []);
      if (failure)
        faults.set(step, `the conversion webhook, ${describeWebhook(step.spec)}, doesn't work: ${failure.error}`);
      else faults.delete(step);
    }
    return pending.map((step) => faults.get(step)).find(Boolean);
  };
  // The deployer has finished, so a Service that is missing or a certificate that is wrong won't mend itself soon.
  const isHopeless = (fault = ""): boolean => /service "[^"]*" not found|x509:/.test(fault);
  await poll(
    context,
    () => probe("brief").then((fault) => (isHopeless(fault) ? undefined : fault)),
    Date.now() + BRIEF_MS,
  );
  const errors = await undo(context, faults, "brief");

  const deadline = context.deadline - Math.min(UNDO_MS, (context.deadline - Date.now()) / 4);
  try {
    await waitOnOperator({ ...context, deadline }, () => probe("full"));
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    errors.push(...error.findings.slice(0, -1), ...(await undo(context, faults, "full")));
  }
  if (errors.length > 0) throw new Halt("failed", errors);
}

/** Gives the errors. */
async function undo(context: RunContext, faults: Map<Wait, string>, patience: Wait["patience"]): Promise<Finding[]> {
  const failed = [...faults].filter(([step]) => step.patience === patience);
  const undone = failed.map(async ([{ crd, undo: planned, warning }, fault]): Promise<Finding[]> => {
    const live = planned && (await readCrd(context.cluster, planned.name));
    const write = planned && live && isAsRecorded(live, usableRecord(live.metadata)) && { ...planned, live };
    if (write) await writeCrd(context, write).then(() => waitUntilServed(context, [write]));
    await context.cluster.sleep(context.cluster.swaps.msLeft(crd));
    if (warning) context.findings.push(warning);
    const remedy = `${write ? "The CRD has the conversion that it had before. " : ""}Fix the cause, and run this again.`;
    return warning
      ? []
      : [{ code: "wait-timed-out", severity: "error", crd, message: `gave up waiting: ${fault}`, remedy }];
  });
  return (await Promise.all(undone)).flat();
}
