import { counted, truncated, type Finding } from "../model/finding.js";
import type { ClusterGroup, Report, ReportedStep } from "../model/report.js";
import { firstFew } from "../model/users.js";
import { foldFindings } from "./fold-findings.js";
import { foldSteps } from "./fold-steps.js";
import type { Folding } from "./fold.js";
import { plain } from "./plain.js";
import { messageOf } from "./text.js";

const ICONS = { error: "❌", warning: "⚠️", info: "ℹ️" };
const OUTCOME_ICONS = {
  refused: "❌",
  failed: "❓",
  warned: "⚠️",
  "not-installed": "➖",
  planned: "✅",
  unchanged: "✅",
};

/** GitHub takes 65,536 characters in a comment. The rest is room for whatever posts it to add a mark. */
const MOST_BYTES = 65_000;
const MOST_IN_CELL = 1_500;
/** The rows that a table may have, tried in turn until the whole fits. */
const ROW_LIMITS = [Infinity, 200, 50, 20, 8, 3, 1];
const SEE_ALL = "The output in text or JSON has them all.";

interface Layout extends Folding {
  mostRows: number;
}

/** It leads with the verdict. Where it would be too long for a comment, tables are cut short, and then the last groups. */
export function renderMarkdown(report: Report, folding?: Folding): string {
  let sections: string[] = [];
  const fits = (): boolean => Buffer.byteLength(sections.join("\n\n")) < MOST_BYTES - 200;
  for (const mostRows of ROW_LIMITS) {
    sections = sectionsOf(report, { ...folding, mostRows }).filter(Boolean);
    if (fits()) break;
  }
  let cut = 0;
  for (; !fits(); cut++) sections.pop();
  const rest =
    cut > 0 ? [`There is no room for ${counted(cut, report.groups ? "more group" : "more table")}. ${SEE_ALL}`] : [];
  return `${[...sections, ...rest].join("\n\n")}\n`;
}

function sectionsOf({ tables = [], steps, findings, summary, groups }: Report, layout: Layout): string[] {
  const verdict = `**${escaped(summary)}**`;
  if (groups) return [verdict, ...groups.map((group) => groupSection(group, layout))];
  const others = tables.map(({ title, headings, rows }) => {
    const cells = rows.map((row) => headings.map((_, i) => escaped(row[i])));
    return [escaped(title), table(headings.map(escaped), cells, layout)].filter(Boolean).join("\n\n");
  });
  return [verdict, findingTable(findings, layout), stepTable(steps, layout), ...others];
}

function groupSection({ outcome, title, contexts, steps, findings }: ClusterGroup, layout: Layout): string {
  const plan = stepTable(steps, layout);
  return [
    `### ${OUTCOME_ICONS[outcome]} ${counted(contexts.length, "cluster")} ${title}`,
    firstFew(contexts.map(escaped), layout.verbose ? layout.mostRows : Math.min(30, 3 * layout.mostRows)),
    findingTable(findings, layout),
    plan && `<details><summary>${counted(steps.length, "step")}</summary>\n\n${plan}\n\n</details>`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** Errors come first, since the end of a table may be cut. */
function findingTable(findings: readonly Finding[], layout: Layout): string {
  const bySeverity = Object.keys(ICONS).flatMap((level) =>
    foldFindings(findings, layout).filter(([{ severity }]) => severity === level),
  );
  const rows = bySeverity.flatMap((group) =>
    group.map((finding, i) => {
      const { severity, code, crd, object, path, remedy } = finding;
      const cells = [code, crd, object, path, messageOf(finding, layout), i > 0 && remedy ? "As above." : remedy];
      return [`${ICONS[severity]} ${severity}`, ...cells.map(escaped)];
    }),
  );
  return table(["Severity", "Code", "CRD", "Object", "Path", "Finding", "Remedy"], rows, layout);
}

function stepTable(steps: readonly ReportedStep[], layout: Layout): string {
  const rows = foldSteps(steps, layout).map(({ phase, crd, description }) => [phase, crd, description].map(escaped));
  return table(["Phase", "CRD", "Step"], rows, layout);
}

/** Columns with nothing in them are left out. */
function table(headings: string[], all: string[][], { mostRows }: Layout): string {
  if (all.length === 0) return "";
  const rows = all.slice(0, mostRows);
  const isUsed = headings.map((_, i) => rows.some((row) => row[i]));
  const line = (cells: string[]): string => `| ${cells.filter((_, i) => isUsed[i]).join(" | ")} |`;
  const rest = all.length > rows.length ? `\n\nAnd ${counted(all.length - rows.length, "more row")}. ${SEE_ALL}` : "";
  return [headings, headings.map(() => "---"), ...rows].map(line).join("\n") + rest;
}

/** No markup, HTML, link, mention, emoji or GitLab quick action survives. */
function escaped(text: string | undefined): string {
  return plain(truncated(text ?? "", MOST_IN_CELL))
    .replace(/[\\`*_[\]|~$]/g, "\\$&")
    .replace(/[&<>]|^\s*[-+#/=]|(?<=^\d+)[.)](?= )/g, (found) => `&#${found.charCodeAt(found.length - 1)};`)
    .replace(/@(?=\w)|(?<!&)[#!](?=\d)|:(?=\/\/|[\w+-]+:(?!\w))|\bwww(?=\.)/gi, "$&&#8203;");
}
