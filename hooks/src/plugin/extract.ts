/** The files of a chart that the plugin takes in Helm's place. */
import { join } from "node:path";
import { collectionOf } from "../cluster/discover.js";
import { ignoring } from "../cluster/errors.js";
import { manifestOf, objectsIn } from "../helm/manifest.js";
import { objectsOf, partition, type Partition } from "../helm/partition.js";
import { writeFiles } from "../helm/render.js";
import type { Chart } from "../load/chart.js";
import { filesUnder, isHidden, isManifestFile, type InputFile } from "../load/files.js";
import { gather } from "../load/gather.js";
import { hookValues, type Enabled } from "../load/subcharts.js";
import { InputError } from "../model/input-error.js";
import type { KubeObject } from "../model/kube.js";
import { say, type Session } from "./session.js";

export interface Extracted {
  /** crdlift's, for the copies. */
  flags: string[];
  /** What crds/ holds beside CRDs. */
  others: KubeObject[];
}

const FOLDERS = { crds: "--crds", "crdlift/crds": "--crds", "crdlift/migrations": "--migrations" };

/**
 * Copies out the CRDs and migrations of the chart and its enabled subcharts.
 * With `hooksRun`, those that a crdlift hook of the chart's own will handle are left to it.
 */
export async function extract(
  top: Chart,
  enabled: Enabled,
  { hooksRun, skipsCrds }: { hooksRun: boolean; skipsCrds: boolean },
  scratch: string,
): Promise<Extracted> {
  const unhooked = (chart: Chart): Chart[] => {
    if (hooksRun && hookValues(chart, enabled)) return [];
    return [chart, ...chart.subcharts.filter((subchart) => enabled.charts.includes(subchart)).flatMap(unhooked)];
  };
  const [ours, flags, others] = [unhooked(top), new Set<string>(), [] as KubeObject[]];
  for (const [i, chart] of enabled.charts.entries()) {
    for (const [folder, flag] of Object.entries(FOLDERS).filter(([folder]) => !skipsCrds || folder !== "crds")) {
      const copy = join(scratch, `${i}-${chart.name.replace(/[^\w-]/g, "_")}`, folder);
      for (const file of filesUnder(chart.files, folder).filter(
        ({ path }) => isManifestFile(path) && !isHidden(path),
      )) {
        const mixed = folder === "crds" ? await ifMixed(file) : undefined;
        others.push(...(mixed?.rest.flatMap(objectsIn) ?? []));
        if (!ours.includes(chart) || mixed?.crds.length === 0) continue;
        await writeFiles(copy, [[file.path, mixed ? manifestOf(objectsOf(mixed.crds)) : await file.read()]]);
        flags.add(`${flag}=${copy}`);
      }
    }
  }
  return { flags: [...flags], others };
}

/** Undefined for a file of nothing but CRDs, which goes to crdlift as it is. */
async function ifMixed(file: InputFile): Promise<Partition | undefined> {
  const sorted = partition((await gather([file])).map(({ text }) => ({ text, source: file.name })));
  return sorted.crds.length === 0 || sorted.rest.length > 0 ? sorted : undefined;
}

/** As Helm does with crds/ on an install: what is missing is created, and belongs to no release. */
export async function installOthers({ cluster, namespace }: Session, others: KubeObject[]): Promise<void> {
  for (const body of others) {
    const path = await collectionOf(cluster, body, namespace);
    if (path === undefined)
      throw new InputError(`crds/ holds a ${body.kind} of ${body.apiVersion}, which is not served`);
    const created = await cluster
      .text({ method: "POST", path, body, query: { fieldManager: "helm" } })
      .catch(ignoring(409));
    if (created) say(`created the ${body.kind} ${body.metadata.name}, from crds/`);
  }
}
