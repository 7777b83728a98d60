import { diagnose } from "../doctor/diagnose.js";
import type { Finding } from "../model/finding.js";
import { Halt, type RunContext } from "./context.js";

/** What is still missing, in words; undefined once nothing is. */
export type Probe = () => Promise<string | undefined>;

const FIRST_DIAGNOSIS_MS = 10_000;
const DIAGNOSE_EVERY_MS = 20_000;

/** Polls until nothing is missing or time is up, and returns what is still missing. */
export async function poll(
  { cluster, deadline }: RunContext,
  probe: Probe,
  until = deadline,
): Promise<string | undefined> {
  for (let pause = 50; ; pause = Math.min(1_000, pause * 1.5)) {
    const missing = await probe();
    if (missing === undefined || Date.now() >= Math.min(until, deadline)) return missing;
    await cluster.sleep(pause);
  }
}

/** Waits on the operator. While that drags on it prints what the doctor finds, and a time-out ends with it. */
export async function waitOnOperator(context: RunContext, probe: Probe, crd?: string): Promise<{ waited: boolean }> {
  const shown = new Set<string>();
  let said: string | undefined;
  let nextDiagnosis = Date.now() + FIRST_DIAGNOSIS_MS;
  const missing = await poll(context, async () => {
    const state = await probe();
    if (state === undefined) return undefined;
    if (state !== said) context.progress.say(`waiting: ${(said = state)}`);
    if (Date.now() > nextDiagnosis) {
      const keyOf = ({ code, object, severity }: Finding): string => `${code} ${object} ${severity}`;
      const news = (await diagnosis(context)).filter((finding) => !shown.has(keyOf(finding)));
      for (const finding of news) shown.add(keyOf(finding));
      context.progress.show(news);
      nextDiagnosis = Date.now() + DIAGNOSE_EVERY_MS;
    }
    return state;
  });
  if (missing === undefined) return { waited: said !== undefined };
  const remedy = "Fix the cause, or raise --timeout (chart value crdlift.timeout), and run this again.";
  const timedOut: Finding = {
    code: "wait-timed-out",
    severity: "error",
    crd,
    message: `gave up waiting: ${missing}`,
    remedy,
  };
  throw new Halt("failed", [...(await diagnosis(context)), timedOut]);
}

async function diagnosis({ cluster, settings: { me } }: RunContext): Promise<Finding[]> {
  // A diagnosis that fails must not hide the time-out that asked for it.
  const findings = await diagnose(cluster, { namespace: me.namespace, release: me.release }).catch(() => []);
  return findings.filter(({ severity }) => severity !== "info");
}
