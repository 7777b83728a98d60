import type { Finding } from "./finding.js";

export type Status = "unchanged" | "planned" | "done" | "refused" | "failed";

export interface ReportedStep {
  action: string;
  crd?: string;
  object?: string;
  phase?: string;
  /** The step in words. */
  description: string;
  [detail: string]: unknown;
}

export interface Table {
  title?: string;
  headings: string[];
  rows: string[][];
}

/** What `plan` gives for one cluster of several. */
export interface ClusterPlan {
  context: string;
  status: Exclude<Status, "done"> | "not-installed";
  steps: ReportedStep[];
  findings: Finding[];
}

export type Outcome = ClusterPlan["status"] | "warned";

/** Clusters that fare alike. A finding names its contexts only if it is not true of them all. */
export interface ClusterGroup extends Pick<ClusterPlan, "steps" | "findings"> {
  outcome: Outcome;
  title: string;
  contexts: string[];
}

/** What every command ends with. The exit code follows from it: `refused` is 1, `failed` is 3, the rest are 0. */
export interface Report {
  status: Status;
  steps: ReportedStep[];
  findings: Finding[];
  /** The closing line of the text output. */
  summary: string;
  /** For text and Markdown, ahead of the steps. JSON has the same facts in `extra`. */
  tables?: Table[];
  /** For text and Markdown, in place of the steps and findings. */
  groups?: ClusterGroup[];
  /** More top-level keys for the JSON output. */
  extra?: Record<string, unknown>;
}
