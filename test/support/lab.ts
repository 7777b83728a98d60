import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "@jest/globals";
import type { Credentials } from "../../scripts/src/lab/certificates.js";
import { storedUnder } from "../../scripts/src/lab/etcd.js";
import { writeKubeconfig } from "../../scripts/src/lab/kubeconfig.js";
import { restartApiServer, startLab, stopLab, type LabOptions } from "../../scripts/src/lab/lab.js";
import { failuresPath, readFailures, type ImageFailure } from "../../scripts/src/lab/node/failures.js";
import { run, waitFor, type RunOptions, type RunResult } from "../../scripts/src/lab/process.js";
import { writeJson } from "../../scripts/src/lab/state.js";
import { toolPath } from "../../scripts/src/lab/tools.js";

export { repositoryRoot } from "../../scripts/src/lab/lab.js";
export { run, toolPath, waitFor, type RunResult };

export interface NodeOptions {
  labels?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
  capacity?: Record<string, string>;
}

/** A cluster for one test file. Its fields are set once `beforeAll` has run. */
export class Lab {
  dir!: string;
  kubeconfig!: string;
  server!: string;
  etcd!: string;
  admin!: Credentials;

  async kubectl(args: string[], options: RunOptions = {}): Promise<RunResult> {
    const env = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.dir, "kube-cache"), ...options.env };
    return run(await toolPath("kubectl"), args, { ...options, env });
  }

  /** `kubectl get … -o json`, parsed. */
  async get(...args: string[]) {
    return JSON.parse((await this.kubectl(["get", ...args, "--output=json", "--show-managed-fields"])).stdout);
  }

  /** `kubectl apply`, client-side, as a user would make an object by hand. */
  apply(object: object, namespace = "default"): Promise<RunResult> {
    return this.kubectl(["apply", "-n", namespace, "-f", "-"], { input: JSON.stringify(object) });
  }

  /** The versions that a CRD serves, in order of name. */
  async servedVersions(crd: string): Promise<string[]> {
    const { versions } = (await this.get("crd", crd)).spec as { versions: { name: string; served: boolean }[] };
    return versions.flatMap(({ name, served }) => (served ? [name] : [])).sort();
  }

  /** Raw stored values. A custom resource is JSON, under `/registry/GROUP/PLURAL/`. */
  etcdGet(prefix: string): Promise<{ key: string; value: string }[]> {
    return storedUnder(this.etcd, prefix);
  }

  /** A kubeconfig with only the permissions of this ServiceAccount, which is created if it is missing. */
  async kubeconfigFor(namespace: string, serviceAccount: string): Promise<string> {
    await this.kubectl(["create", "serviceaccount", serviceAccount, "-n", namespace], { allowFailure: true });
    const { stdout } = await this.kubectl(["create", "token", serviceAccount, "-n", namespace]);
    const path = join(this.dir, `kubeconfig-${namespace}-${serviceAccount}`);
    await writeKubeconfig(path, this.server, { ca: this.admin.ca, token: stdout.trim() });
    return path;
  }

  /** The same, with these rules cluster-wide. */
  async kubeconfigWith(namespace: string, serviceAccount: string, rules: object[]): Promise<string> {
    const name = `${namespace}-${serviceAccount}`;
    await this.apply({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name }, rules });
    const subject = `--serviceaccount=${namespace}:${serviceAccount}`;
    await this.kubectl(["create", "clusterrolebinding", name, `--clusterrole=${name}`, subject]);
    return this.kubeconfigFor(namespace, serviceAccount);
  }

  restartApiServer(): Promise<void> {
    return restartApiServer(this.dir);
  }

  /** Adds a node beside the first, which is named `lab` and has no GPU. Not for `apiOnly`. */
  async addNode(name: string, { labels, taints, capacity }: NodeOptions = {}): Promise<void> {
    const node = { apiVersion: "v1", kind: "Node", metadata: { name, labels }, spec: { taints }, status: { capacity } };
    await this.kubectl(["create", "-f", "-"], { input: JSON.stringify(node) });
    await waitFor(`node ${name}`, async () => (await this.get("node", name)).status.addresses);
  }

  /** From now on, containers of this image crash or never start. */
  failImage(failure: ImageFailure): Promise<void> {
    return this.editFailures((failures) => [failure, ...failures]);
  }

  healImage(image: string): Promise<void> {
    return this.editFailures((failures) => failures.filter((failure) => failure.image !== image));
  }

  private edits = Promise.resolve();

  private editFailures(edit: (failures: ImageFailure[]) => ImageFailure[]): Promise<void> {
    return (this.edits = this.edits.then(() => writeJson(failuresPath(this.dir), edit(readFailures(this.dir)))));
  }
}

/** Starts a lab before the file's tests and removes it after them. CRDLIFT_LAB_KEEP=1 keeps its logs. */
export function useLab(options: Omit<LabOptions, "detach"> = {}): Lab {
  const lab = new Lab();
  beforeAll(async () => {
    lab.dir = await mkdtemp(join(tmpdir(), "crdlift-lab-"));
    Object.assign(lab, await startLab(lab.dir, options));
  });
  afterAll(async () => {
    await stopLab(lab.dir);
    if (!process.env.CRDLIFT_LAB_KEEP) await rm(lab.dir, { recursive: true, force: true, maxRetries: 5 });
  });
  return lab;
}
