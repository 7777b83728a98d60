import { isApiError } from "../cluster/errors.js";
import { counted, type Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import type { Report, ReportedStep } from "../model/report.js";
import type { Phase } from "../model/settings.js";
import { writes } from "../model/step.js";
import { findingFor } from "../report/failure.js";
import { Halt } from "./context.js";

/** These say how things stand, so only the latest plan's count. The rest say what a run met on its way. */
const OF_THE_MOMENT = ["field-in-use", "version-in-use", "crd-in-use", "crd-kept", "migration-unfinished"];

/** The findings of all the plans of one run, each once. */
export class Ledger {
  private readonly entries = new Map<string, Finding>();

  add(findings: readonly Finding[]): void {
    for (const [key, { code, object }] of this.entries) {
      const isOfCrd = code === "unchecked" && object === undefined;
      if (OF_THE_MOMENT.includes(code) || isOfCrd) this.entries.delete(key);
    }
    for (const finding of findings) this.entries.set(keyOf(finding), finding);
  }

  findings(): Finding[] {
    return [...this.entries.values()];
  }
}

function keyOf({ code, crd, object, path, message }: Finding): string {
  return JSON.stringify([code, crd, object, path, message]);
}

export function distinct(findings: readonly Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [keyOf(finding), finding])).values()];
}

/** The report of a run that ended early, saying what it has changed so far. */
export function failureReport(error: unknown, done: ReportedStep[], findings: Finding[], phase?: Phase): Report {
  if (error instanceof InputError) throw error;
  if (process.env.CRDLIFT_DEBUG) console.error(error);
  const status = error instanceof Halt ? error.status : isApiError(error, 403) ? "refused" : "failed";
  const causes = error instanceof Halt ? error.findings : [findingFor(error)];
  const changed = done.filter(writes).length;
  const summary =
    status === "refused" && changed === 0
      ? `Refused. ${untouched(phase)}`
      : `${status === "refused" ? "Refused" : "Stopped"} after ${counted(done.length, "step")}. It is safe to run this again.`;
  return { status, steps: done, findings: distinct([...findings, ...causes]), summary };
}

export function withWarnings(outcome: string, findings: readonly Finding[]): string {
  const warnings = findings.filter(({ severity }) => severity === "warning").length;
  return warnings === 0 ? `${outcome}.` : `${outcome}, with ${counted(warnings, "warning")}.`;
}

/** By `post`, the upgrade as a whole has changed things, whatever this run did. */
export function untouched(phase: Phase | undefined): string {
  return phase === "post" ? "The CRDs stay as pre left them." : "Nothing was changed.";
}
