import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";

export interface LabOptions {
  /** Only etcd and the API server: no controllers, no scheduler, no node. */
  apiOnly?: boolean;
  /** A kubelet and containerd in an emulated machine, in place of the stand-in. */
  realNode?: boolean;
  /** The stand-in gives each pod a network namespace, so that the API server can reach the pods of a Service. */
  podNetwork?: boolean;
  /** For each image, a folder that holds its files, and that its pods have as their root. Needs `podNetwork`. */
  images?: Record<string, string>;
  apiServerArgs?: string[];
  /** Outlive the process that starts it. */
  detach?: boolean;
}

export interface SupervisorOptions extends LabOptions {
  dir: string;
  ports: { api: number; etcd: number; etcdPeer: number };
}

/** What a running lab's supervisor tells the world, in `lab.json`. */
export interface LabState {
  pid: number;
  server: string;
  etcd: string;
  apiServerStarts: number;
}

export const statePath = (dir: string): string => join(dir, "lab.json");

export async function readState(dir: string): Promise<LabState | undefined> {
  const text = await readFile(statePath(dir), "utf8").catch(() => undefined);
  return text === undefined ? undefined : (JSON.parse(text) as LabState);
}

export async function writeJson(path: string, value: unknown): Promise<void> {
  await writeFile(`${path}.new`, JSON.stringify(value));
  await rename(`${path}.new`, path);
}
