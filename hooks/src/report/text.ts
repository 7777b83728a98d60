import type { Finding, Severity } from "../model/finding.js";
import type { Report, ReportedStep } from "../model/report.js";
import { plain, plainLines } from "./plain.js";

const MARKS: Record<Severity, string> = { error: "✗", warning: "!", info: "·" };
const ORDER: Severity[] = ["info", "warning", "error"];

export function renderText({ steps, findings, summary }: Report): string {
  const sections = [renderSteps(steps), renderFindings(findings), plain(summary)];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

export function renderSteps(steps: readonly ReportedStep[]): string {
  const phaseWidth = Math.max(0, ...steps.map(({ phase = "" }) => phase.length + (phase ? 2 : 0)));
  return steps.map((step) => `  ${(step.phase ?? "").padEnd(phaseWidth)}${stepLine(step)}`).join("\n");
}

export function stepLine({ crd, description }: ReportedStep): string {
  return plain(crd ? `${crd}: ${description}` : description);
}

/** Findings of one code, CRD and remedy go together. Errors come last, where the end of a log shows them. */
export function renderFindings(findings: readonly Finding[]): string {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of ORDER.flatMap((level) => findings.filter(({ severity }) => severity === level))) {
    const key = JSON.stringify([finding.severity, finding.code, finding.crd, finding.remedy]);
    const group = groups.get(key);
    if (group) group.push(finding);
    else groups.set(key, [finding]);
  }
  return [...groups.values()].map(renderGroup).join("\n");
}

function renderGroup(group: [Finding, ...Finding[]]): string {
  const [{ severity, code, crd, remedy }] = group;
  const mark = MARKS[severity];
  const subject = crd ? `${plain(crd)}: ` : "";
  const lines =
    group.length === 1
      ? [`${mark} ${subject}${detail(group[0], 0)}  [${code}]`]
      : [`${mark} ${subject}${group.length} findings  [${code}]`, ...detailLines(group)];
  return [...lines, ...(remedy ? plainLines(remedy).map((line) => `  ${line}`) : [])].join("\n");
}

function detailLines(group: Finding[]): string[] {
  const width = Math.min(40, Math.max(...group.map(({ object = "" }) => object.length)));
  return group.map((finding) => `    ${detail(finding, width)}`);
}

function detail({ object, path, message }: Finding, width: number): string {
  // A message that lists its objects needs no heading.
  const heading = object && !(object.includes("/") && message.includes(object)) ? `${object.padEnd(width)}  ` : "";
  return plain(`${heading}${path ? `${path}: ` : ""}${message}`);
}
