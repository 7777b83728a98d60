import { stringifyJson } from "../model/json.js";
import type { Report } from "../model/report.js";
import { renderMarkdown } from "./markdown.js";
import { plainLines } from "./plain.js";
import { renderText } from "./text.js";

export const OUTPUTS = ["text", "json", "markdown"] as const;
export type Output = (typeof OUTPUTS)[number];

export function render(report: Report, output: Output): string {
  switch (output) {
    case "text":
      return renderText(report);
    case "markdown":
      return renderMarkdown(report);
    case "json": {
      const { status, summary, steps, findings, extra } = report;
      const json = stringifyJson({ apiVersion: "crdlift.dev/v1", status, summary, steps, findings, ...extra }, 2);
      // JSON leaves some control characters as they are, and means the same with them escaped.
      return `${plainLines(json).join("\n")}\n`;
    }
  }
}
