import { existsSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { stringify } from "yaml";
import { joinManifest } from "../helm/manifest.js";
import { writeFiles } from "../helm/render.js";
import { unreadable } from "../load/files.js";
import { InputError } from "../model/input-error.js";
import type { KubeObject } from "../model/kube.js";
import { YAML_STYLE } from "../schema/validate/cel/documents.js";
import type { Stages } from "./stages.js";

const HEAD = "# Written by `crdlift inject`.";
/** kustomize and Flux fail on this, and `kubectl apply --recursive` then prunes nothing. */
const NOT_AT_ONCE = `${HEAD} The three folders can't be applied at once, so this file fails on purpose.
resources:
  - apply pre, then main, then post, and wait for each Job
`;

export function checkDestination(out: string, inputs: readonly string[]): void {
  const holder = inputs.find((path) => path !== "-" && !relative(resolve(path), resolve(out)).startsWith(".."));
  if (holder) throw new InputError(`--out lies in ${holder}, so the next run would read it`, { file: out });
  const file = join(out, "kustomization.yaml");
  if (existsSync(file) && !readFileSync(file, "utf8").startsWith(HEAD))
    throw new InputError("was not written by `crdlift inject`; give --out a folder of its own", { file });
}

export async function writeStages({ support, pre, main, post }: Stages, out: string): Promise<void> {
  const asYaml = (objects: KubeObject[]): string =>
    joinManifest(objects.map((object) => ({ text: stringify(object, YAML_STYLE) })));
  await writeFiles(out, [
    ["kustomization.yaml", NOT_AT_ONCE],
    ["pre/hooks.yaml", asYaml(support)],
    ["pre/job.yaml", asYaml(pre)],
    ["main/manifests.yaml", joinManifest(main)],
    ["post/job.yaml", asYaml(post)],
  ]).catch((error: unknown) => Promise.reject(unreadable(error, out)));
}
