/* eslint-disable @typescript-eslint/no-explicit-any -- a report has whatever its command adds */
import { stringify } from "yaml";
import { program } from "./cli.js";
import { crdWith } from "./crd.js";
import { run } from "./lab.js";

export const text = { type: "string" };
export const int = { type: "integer" };
export const object = (properties: object, more: object = {}) => ({ type: "object", properties, ...more });
export const list = (items: object, more: object = {}) => ({ type: "array", items, ...more });

/** A Widget CRD with this spec, as the text of a file. */
export const widgetCrd = (spec: object, ...versions: string[]): string =>
  JSON.stringify(crdWith(object({ spec }), "Widget", "example.com", versions.length > 0 ? versions : ["v1"]));

/** Its first step is on line 7, and each has one line. */
export function migrationText(steps: (string | object)[], name = "change", metadata = ""): string {
  const lines = steps.map((step) => `    - ${typeof step === "string" ? step : JSON.stringify(step)}\n`);
  return `apiVersion: crdlift.dev/v1\nkind: Migration\nmetadata: {name: ${name}${metadata}}\nspec:\n  crd: widgets.example.com\n  steps:\n${lines.join("")}`;
}

export const casesText = (cases: object[]): string =>
  stringify({ apiVersion: "test.crdlift.dev/v1", kind: "MigrationCases", cases });

/** Runs a command that needs no cluster, and reads its report. */
export async function offline(cwd: string, ...args: string[]): Promise<any> {
  const { code, stdout } = await run(process.execPath, [program, ...args, "--output=json"], {
    cwd,
    allowFailure: true,
  });
  const report = JSON.parse(stdout);
  return { ...report, code, errors: report.findings.filter(({ severity }: any) => severity === "error") };
}
