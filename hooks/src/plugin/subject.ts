import type { Chart } from "../load/chart.js";
import type { HelmArguments } from "./arguments.js";
import type { Session } from "./session.js";
import type { HelmValues } from "./values.js";

/** The chart that a command is about, as Helm will see it. */
export interface Subject {
  session: Session;
  command: HelmArguments;
  isHelm4: boolean;
  /** Helm's flag for a dry run. */
  dryRunFlag: string;
  chart: Chart;
  values: HelmValues;
}
