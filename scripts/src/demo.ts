/** Upgrades the operator's chart in a lab, with one plain `helm upgrade`, and shows what became of its CRDs. */
import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { storedUnder } from "./lab/etcd.js";
import { runHelm } from "./lab/helm.js";
import { repositoryRoot, startLab, stopLab, type RunningLab } from "./lab/lab.js";
import { run, type RunResult } from "./lab/process.js";
import { toolPath } from "./lab/tools.js";

const GPU_NODE = { "nvidia.com/gpu.present": "true" };
const NODES = {
  "gpu-1": GPU_NODE,
  "gpu-2": { ...GPU_NODE, "nvidia.com/mig.capable": "true" },
  "gpu-3": { ...GPU_NODE, team: "research" },
};
const USERS_POLICY = {
  apiVersion: "gpu.crdlift.dev/v1alpha1",
  kind: "GpuPolicy",
  metadata: { name: "research" },
  spec: { image: "nvcr.io/nvidia/k8s-device-plugin:v0.14.5", nodeSelector: { team: "research" } },
};
const CRD_COLUMNS = "NAME:.metadata.name,SERVED:.spec.versions[*].name,STORED:.status.storedVersions";

async function demo(lab: RunningLab): Promise<void> {
  const create = (object: object): Promise<RunResult> => execute(lab, "kubectl create -f -", JSON.stringify(object));
  for (const [name, labels] of Object.entries(NODES)) {
    await create({ apiVersion: "v1", kind: "Node", metadata: { name, labels } });
  }

  heading("Install the earlier chart, which has no crdlift, and add a GpuPolicy of the user's own");
  await show(lab, "helm install gpu test/fixtures/earlier-chart --wait");
  await create(USERS_POLICY);
  await show(lab, `kubectl get crd -o custom-columns=${CRD_COLUMNS}`);
  await showStored(lab);

  heading("See what the new chart's CRDs would change");
  await show(lab, "crdlift plan --crds chart --release gpu --namespace default");

  heading("Upgrade: a new CRD, a resource of it, a new field and a new storage version");
  await show(lab, "helm upgrade gpu chart --wait --set crdlift.settle=2s");

  heading("The result");
  await execute(lab, "kubectl wait gpupolicies,gpunodepools --all --for=condition=Ready --timeout=2m");
  await show(lab, `kubectl get crd -o custom-columns=${CRD_COLUMNS}`);
  await show(lab, "kubectl get gpupolicies,gpunodepools");
  await show(lab, "kubectl get gpupolicy gpu.default -o jsonpath={.spec.settings}");
  await showStored(lab);
}

async function execute(lab: RunningLab, line: string, input?: string): Promise<RunResult> {
  const [program, ...args] = line.split(" ");
  const options = { cwd: repositoryRoot, input };
  if (program === "helm") return runHelm("helm3", lab, args, options);
  const env = { KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: join(lab.dir, "kube-cache") };
  if (program === "crdlift") return run(process.execPath, ["dist/crdlift.js", ...args], { ...options, env });
  return run(await toolPath("kubectl"), args, { ...options, env });
}

async function show(lab: RunningLab, line: string): Promise<void> {
  console.log(`\n$ ${line}`);
  const { stdout, stderr } = await execute(lab, line);
  // Helm remarks on each link in the chart's folder.
  console.log((stderr.replace(/^.*found symbolic link.*\n/gm, "") + stdout).trimEnd());
}

async function showStored(lab: RunningLab): Promise<void> {
  console.log("\nGpuPolicies in etcd:");
  for (const { value } of await storedUnder(lab.etcd, "/registry/gpu.crdlift.dev/gpupolicies/")) {
    const { apiVersion, metadata } = JSON.parse(value) as { apiVersion: string; metadata: Record<string, string> };
    console.log(`  ${metadata.name?.padEnd(12)} ${apiVersion}  uid ${metadata.uid}`);
  }
}

function heading(text: string): void {
  console.log(`\n━━ ${text}`);
}

const dir = await mkdtemp(join(tmpdir(), "crdlift-demo-"));
const cleanUp = (): Promise<void> =>
  stopLab(dir).then(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void cleanUp().finally(() => process.exit(130)));

try {
  heading("Start a Kubernetes control plane on loopback, with one CPU node and three GPU nodes");
  await demo(await startLab(dir));
  heading("Done");
} catch (error) {
  console.error(`demo: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
