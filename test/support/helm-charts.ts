import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "@jest/globals";
import { stringify } from "yaml";
import { crdWith } from "./crd.js";
import { repositoryRoot } from "./lab.js";

export const operatorChart = join(repositoryRoot, "chart");
export const earlierChart = join(repositoryRoot, "test/fixtures/earlier-chart");
export const libraryChart = join(repositoryRoot, "hooks/chart");

export interface ChartSpec {
  name?: string;
  version?: string;
  /** Whether it depends on the library and includes the hooks. It does by default. */
  crdlift?: boolean;
  /** Contents by path. An object is written as YAML. */
  files?: Record<string, string | Buffer | object>;
  /** Folders to copy in, by their path in the chart. */
  folders?: Record<string, string>;
  /** Each is enabled unless `NAME.enabled` is false. */
  subcharts?: ChartSpec[];
}

let scratch: string | undefined;
afterAll(() => void (scratch && rmSync(scratch, { recursive: true, force: true })));

/** An empty folder, removed after the file's tests. */
export function scratchFolder(): string {
  scratch ??= mkdtempSync(join(tmpdir(), "crdlift-charts-"));
  return mkdtempSync(join(scratch, "chart-"));
}

export function writeChart(spec: ChartSpec, dir = scratchFolder()): string {
  const { name = "widgets", version = "1.0.0", crdlift = true, subcharts = [] } = spec;
  const dependencies = subcharts.map((sub) => ({ name: sub.name, version: "*", condition: `${sub.name}.enabled` }));
  const files = {
    "Chart.yaml": {
      apiVersion: "v2",
      name,
      version,
      appVersion: version,
      dependencies: [...dependencies, ...(crdlift ? [{ name: "crdlift", version: "*" }] : [])],
    },
    ...(crdlift && { "templates/crdlift.yaml": '{{ include "crdlift.hooks" . }}\n' }),
    ...spec.files,
  };
  const folders = { ...(crdlift && { "charts/crdlift": libraryChart }), ...spec.folders };
  for (const [path, source] of Object.entries(folders)) cpSync(source, join(dir, path), { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    const asIs = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(dir, path), asIs ? content : stringify(content, { aliasDuplicateObjects: false }));
  }
  for (const sub of subcharts) writeChart(sub, join(dir, "charts", sub.name!));
  return dir;
}

/** The kind Widget in a group of its own, so that tests can share a cluster. */
export class Widgets {
  readonly group: string;
  readonly name: string;

  constructor(
    readonly id: string,
    readonly kind = "Widget",
  ) {
    this.group = `${id}.example.com`;
    this.name = `${kind.toLowerCase()}s.${this.group}`;
  }

  /** Every version has these string fields in its spec. The last version is the stored one. */
  crd(fields: string[], versions = ["v1"]) {
    const properties = Object.fromEntries(fields.map((field) => [field, { type: "string" }]));
    const schema = { type: "object", properties: { spec: { type: "object", properties } } };
    return crdWith(schema, this.kind, this.group, versions);
  }

  object(name: string, spec: object, version = "v1") {
    return { apiVersion: `${this.group}/${version}`, kind: this.kind, metadata: { name }, spec };
  }

  move(from: string, to: string) {
    const spec = { crd: this.name, steps: [{ move: { from, to } }] };
    return { apiVersion: "crdlift.dev/v1", kind: "Migration", metadata: { name: "rename" }, spec };
  }
}

/** A Deployment that the lab reports as ready, unless a test makes its image fail. */
export const operatorTemplate = (image: string): string => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  labels: &labels
    app.kubernetes.io/name: operator
    app.kubernetes.io/instance: {{ .Release.Name }}
spec:
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: operator, image: "${image}"}]
`;

/** A hook of the chart's own. It fails if a test makes its image fail. */
export const hookTemplate = (event: string, weight: number, image: string): string => `apiVersion: batch/v1
kind: Job
metadata:
  name: own-hook
  annotations: {helm.sh/hook: "${event}", helm.sh/hook-weight: "${weight}"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: "${image}"}]
`;
