import { counted, type Finding, type Severity } from "../model/finding.js";
import { HIDDEN } from "../model/hidden.js";
import type { ClusterGroup, Report, ReportedStep, Table } from "../model/report.js";
import { countOf, foldFindings, type Group } from "./fold-findings.js";
import { foldSteps } from "./fold-steps.js";
import { someOf, type Folding } from "./fold.js";
import { plain, plainLines } from "./plain.js";

const HOW_TO_SHOW = "Objects' strings are hidden. --show-values (chart value crdlift.showValues) shows them.";
const MARKS: Record<Severity, string> = { error: "✗", warning: "!", info: "·" };

export function renderText({ tables = [], steps, findings, summary, groups }: Report, folding?: Folding): string {
  const sections = groups
    ? groups.toReversed().map((group) => renderClusters(group, folding))
    : [...tables.map(renderTable), renderSteps(steps, folding), renderFindings(findings, folding)];
  if (sections.some((section) => section.includes(HIDDEN))) sections.push(HOW_TO_SHOW);
  return `${[...sections, plain(summary)].filter(Boolean).join("\n\n")}\n`;
}

function renderClusters({ title, contexts, steps, findings }: ClusterGroup, folding: Folding = {}): string {
  const heading = `${counted(contexts.length, "cluster")} ${title}: ${someOf(contexts, folding.verbose ? Infinity : 10)}`;
  return [plain(heading), renderSteps(steps, folding), renderFindings(findings, folding)].filter(Boolean).join("\n");
}

function renderTable({ title, headings, rows }: Table): string {
  const cells = [headings, ...rows].map((row) => row.map(plain));
  // A row's last cell may run on, under the columns that the row leaves out.
  const widths = headings.map((_, i) =>
    Math.max(...cells.map((row) => (i < row.length - 1 ? (row[i]?.length ?? 0) : 0))),
  );
  const lines = cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
  return [...(title ? [plain(title)] : []), ...lines].join("\n");
}

function renderSteps(steps: readonly ReportedStep[], folding?: Folding): string {
  const phaseWidth = Math.max(0, ...steps.map(({ phase = "" }) => phase.length + (phase ? 2 : 0)));
  const lines = foldSteps(steps, folding).map((step) => `  ${(step.phase ?? "").padEnd(phaseWidth)}${stepLine(step)}`);
  return lines.join("\n");
}

function stepLine({ crd, description }: ReportedStep): string {
  return plain(crd ? `${crd}: ${description}` : description);
}

export function renderFindings(findings: readonly Finding[], folding: Folding = {}): string {
  return foldFindings(findings, folding)
    .map((group) => renderGroup(group, folding))
    .join("\n");
}

function renderGroup(group: Group, folding: Folding): string {
  const [{ severity, code, crd, remedy }] = group;
  const isOneCrd = group.every((finding) => finding.crd === crd);
  const heading = `${MARKS[severity]} ${isOneCrd ? subjectOf(group[0]) : ""}`;
  const width = Math.min(40, Math.max(...group.map(({ object = "" }) => object.length)));
  const listed = (finding: Finding): string =>
    `    ${isOneCrd ? "" : subjectOf(finding)}${detail(finding, width, folding)}`;
  const lines =
    group.length === 1
      ? [`${heading}${detail(group[0], 0, folding)}  [${code}]`]
      : [`${heading}${countOf(group)} findings  [${code}]`, ...group.map(listed)];
  return [...lines, ...(remedy ? plainLines(remedy).map((line) => `  ${line}`) : [])].join("\n");
}

function subjectOf({ crd }: Finding): string {
  return crd ? `${plain(crd)}: ` : "";
}

function detail(finding: Finding, width: number, folding: Folding): string {
  const { object, path, message } = finding;
  // A message that lists its objects needs no heading.
  const heading = object && !(object.includes("/") && message.includes(object)) ? `${object.padEnd(width)}  ` : "";
  return plain(`${heading}${path ? `${path}: ` : ""}${messageOf(finding, folding)}`);
}

export function messageOf({ message, contexts }: Finding, { verbose }: Folding = {}): string {
  return contexts ? `${message} (on ${someOf(contexts, verbose ? Infinity : undefined)})` : message;
}
