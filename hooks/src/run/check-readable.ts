import pMap from "p-map";
import { ignoring } from "../cluster/errors.js";
import { readVersions } from "../cluster/read-versions.js";
import { servedVersions, storedVersions, usesWebhook, type Crd } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { equal } from "../model/json.js";
import type { ObservedCrd } from "../model/observed.js";
import { describeFailure, failures } from "../model/reading.js";
import { Halt, type RunContext } from "./context.js";
import { FEW_AT_ONCE } from "./pool.js";
import { waitOnOperator } from "./wait.js";

/** A CRD as a run first found it, and as the run leaves it. */
export interface Outcome {
  before: ObservedCrd;
  after: Crd;
}

/** Only a webhook can be worth the whole time-out. */
const BRIEF_MS = 10_000;

/** Rule 12: a run ends well only if objects can be read at every version that it has promised. */
export async function checkReadable(context: RunContext, crds: Outcome[]): Promise<void> {
  const isPre = context.settings.phase === "pre";
  let pending = crds.filter(
    ({ before: { live }, after }) =>
      live && (usesWebhook(after.spec) || live.metadata.generation !== after.metadata.generation),
  );
  let findings: Finding[] = [];
  const unreadable = async (crd: Outcome): Promise<Finding[]> => {
    const { spec, metadata } = crd.after;
    const readings = await readVersions(context.cluster, spec, isPre ? promisedByPre(crd) : undefined).catch(
      ignoring(403),
    );
    return failures(readings ?? []).map((failure) => ({
      code: "version-unreadable",
      severity: "error",
      crd: metadata.name,
      message: describeFailure(failure),
      remedy: "Get its conversion webhook to answer, and run this again.",
    }));
  };
  const probe = async (): Promise<string | undefined> => {
    findings = (await pMap(pending, unreadable, FEW_AT_ONCE)).flat();
    pending = pending.filter(({ after }) => findings.some(({ crd }) => crd === after.metadata.name));
    return findings[0] && `${findings[0].crd}: ${findings[0].message}`;
  };
  const awaitsWebhook = !isPre && pending.some(({ after }) => usesWebhook(after.spec));
  const deadline = Math.min(context.deadline, awaitsWebhook ? Infinity : Date.now() + BRIEF_MS);
  await waitOnOperator({ ...context, deadline }, probe).catch((error: unknown) => {
    if (!(error instanceof Halt)) throw error;
    const causes = error.findings.slice(0, -1).filter(({ code }) => code !== "version-unreadable");
    throw new Halt("failed", [...causes, ...findings]);
  });
}

/** What could be read before. A webhook that has just been turned on is still down, so not what needs converting. */
function promisedByPre({ before: { live, readings }, after }: Outcome): string[] {
  const isStarting = usesWebhook(after.spec) && !(live && usesWebhook(live.spec));
  return (live ? servedVersions(live.spec) : []).filter(
    (version) =>
      servedVersions(after.spec).includes(version) &&
      !failures(readings).some((failure) => failure.version === version) &&
      (!isStarting || equal(storedVersions(after), [version])),
  );
}
