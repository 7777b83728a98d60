import type { Report } from "../model/report.js";
import { plain } from "./plain.js";

const ICONS = { error: "❌", warning: "⚠️", info: "ℹ️" };

export function renderMarkdown({ steps, findings, summary }: Report): string {
  const findingRows = findings.map(({ severity, code, crd, object, path, message, remedy }) => [
    `${ICONS[severity]} ${severity}`,
    ...[code, crd, object, path, message, remedy].map(escaped),
  ]);
  const stepRows = steps.map(({ phase, crd, description }) => [phase, crd, description].map(escaped));
  const sections = [
    `**${escaped(summary)}**`,
    table(["Severity", "Code", "CRD", "Object", "Path", "Finding", "Remedy"], findingRows),
    table(["Phase", "CRD", "Step"], stepRows),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

/** Columns with nothing in them are left out. */
function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const line = (cells: string[]): string => `| ${cells.filter((_, i) => rows.some((row) => row[i])).join(" | ")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(line).join("\n");
}

/** No markup, HTML, link or mention survives. */
function escaped(text: string | undefined): string {
  return plain(text ?? "")
    .replace(/[\\`*_[\]|~$]/g, "\\$&")
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/@(?=\w)|#(?=\d+(?![\d;]))|:(?=\/\/)|\bwww(?=\.)/gi, "$&&#8203;");
}
