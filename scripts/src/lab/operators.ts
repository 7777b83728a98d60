import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

/** One release of somebody's operator, from the folder in CRDLIFT_OPERATORS. None is in this repository. */
export interface OperatorRelease {
  tag: string;
  chart: string;
  /** The name that a chart has to give its image, and the folder that the lab runs it from. */
  image: string;
  imageFolder: string;
}

export function operatorRelease(project: string, tag: string): OperatorRelease {
  const folder = resolve(process.env.CRDLIFT_OPERATORS ?? "", project, tag);
  return { tag, chart: join(folder, "chart"), image: `lab/${project}:${tag}`, imageFolder: join(folder, "image") };
}

/** Why these releases can't be run here, if they can't. */
export function missingFrom(releases: OperatorRelease[]): string | undefined {
  if (!process.env.CRDLIFT_OPERATORS) return "CRDLIFT_OPERATORS is not set";
  const missing = releases.flatMap(({ chart, imageFolder }) => [chart, imageFolder]).find((path) => !existsSync(path));
  return missing && `CRDLIFT_OPERATORS has no ${missing}`;
}

export function imagesOf(releases: OperatorRelease[]): Record<string, string> {
  return Object.fromEntries(releases.map(({ image, imageFolder }) => [image, imageFolder]));
}
