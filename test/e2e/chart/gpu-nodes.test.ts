import { describe, expect, test } from "@jest/globals";
import { program } from "../../support/cli.js";
import { slowTest } from "../../support/full.js";
import { operatorChart, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, someHelms } from "../../support/helm.js";
import { run, useLab, waitFor } from "../../support/lab.js";

const lab = useLab();
const PLUGIN = "nvcr.io/nvidia/k8s-device-plugin:v0.17.4";
const NO_GPU = { image: PLUGIN, nodes: ["lab", "cpu-2", "cpu-3"], message: "failed to initialize NVML" };
const GPU = { labels: { "nvidia.com/gpu.present": "true" } };

const everywhere = writeChart({
  crdlift: false,
  files: {
    "templates/plugin.yaml": {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: "device-plugin", labels: { "app.kubernetes.io/instance": "everywhere" } },
      spec: {
        selector: { matchLabels: { app: "plugin" } },
        template: {
          metadata: { labels: { app: "plugin" } },
          spec: { containers: [{ name: "plugin", image: PLUGIN }] },
        },
      },
    },
  },
});

/** The resource's Ready condition, once it gives this reason. */
function readyBecause(reason: string, kind: string, name: string): Promise<{ status: string; message: string }> {
  const find = async () =>
    (await lab.get(kind, name)).status?.conditions.find((c) => c.type === "Ready" && c.reason === reason);
  return waitFor(`${kind} ${name} to be ${reason}`, find, { intervalMs: 500 });
}

const added = new Set<string>();

async function ensureNodes(names: string[]): Promise<void> {
  for (const name of names.filter((name) => !added.has(name))) {
    added.add(name);
    await lab.addNode(name, name.startsWith("gpu") ? GPU : {});
  }
}

async function pluginNodes(namespace: string, ...selector: string[]): Promise<string[]> {
  const { items } = await lab.get("pods", "-n", namespace, "-l", ["gpu.crdlift.dev/owner", ...selector].join(","));
  return items.map(({ spec }) => spec.nodeName).sort();
}

describe.each([
  { size: "no GPU node", add: [], cpus: 1, gpus: [] },
  { size: "1 CPU and 1 GPU node", add: ["gpu-1"], cpus: 1, gpus: ["gpu-1"] },
  { size: "3 CPU and 2 GPU nodes", add: ["cpu-2", "cpu-3", "gpu-2"], cpus: 3, gpus: ["gpu-1", "gpu-2"] },
])("with $size", ({ add, cpus, gpus }) => {
  test.each(someHelms())("install --wait finishes on %s, with the plugin on GPU nodes only", async (helm) => {
    await ensureNodes(add);
    await lab.failImage(NO_GPU);
    const release = new HelmRelease(lab, helm, "gpu", `${helm}-${gpus.length}`);
    const { stdout } = await release.install(operatorChart, "--wait");
    const ready = await readyBecause(gpus.length ? "Running" : "NoGpuNodes", "gpupolicy", `gpu.${release.namespace}`);
    expect(ready.status).toBe("True");
    expect(stdout).toContain(gpus.length ? `${gpus.length} of this cluster's` : "This cluster has no GPU node");
    expect(await pluginNodes(release.namespace)).toEqual(gpus);
    await release.uninstall("--no-hooks");
    await lab.kubectl(["delete", "gpupolicies,gpunodepools", "--all"]);
  });

  if (gpus.length === 0) return;
  test("a chart that runs its plugin everywhere gets daemonset-not-ready", async () => {
    const release = new HelmRelease(lab, "helm3", "everywhere", `everywhere-${cpus}`);
    await release.install(everywhere);
    const args = ["doctor", "--release=everywhere", `--namespace=${release.namespace}`, "--output=json"];
    const finding = await waitFor("every failing node to be named", async () => {
      const options = { env: { KUBECONFIG: lab.kubeconfig }, allowFailure: true };
      const { stdout } = await run(process.execPath, [program, ...args], options);
      return JSON.parse(stdout).findings.find(({ message }) => message.includes(`${cpus} of ${cpus + gpus.length}`));
    });
    expect(finding).toMatchObject({
      code: "daemonset-not-ready",
      message: expect.stringMatching(/the ones with no GPU.*NVML/),
      remedy: expect.stringContaining('nodeSelector: {nvidia.com/gpu.present: "true"}'),
    });
    await release.uninstall();
  });
});

slowTest("conditions name a sick node and a missing toleration, and neither blocks an upgrade", async () => {
  await ensureNodes(["gpu-1", "gpu-2"]);
  const taints = [{ key: "team", value: "ml", effect: "NoSchedule" }];
  await lab.addNode("gpu-3", { labels: { ...GPU.labels, "nvidia.com/mig.capable": "true" }, taints });
  await lab.failImage({ image: PLUGIN, nodes: ["gpu-2"], message: "GPU has fallen off the bus" });
  const release = new HelmRelease(lab, "helm4", "sick");
  await release.install(operatorChart, "--wait", "--set=operator.replicas=2");

  const sick = await readyBecause("DaemonSetNotReady", "gpupolicy", "sick.sick");
  expect(sick).toMatchObject({ status: "False", message: expect.stringMatching(/gpu-2.*fallen off the bus/) });
  const tainted = await readyBecause("TaintNotTolerated", "gpunodepool", "mig.sick.sick");
  expect(tainted.message).toMatch(/gpu-3.*key: team, operator: Equal, value: "ml"/);
  expect((await release.helm(["test", "sick"], true)).code).toBe(1);

  // The standby has to take over to act on the toleration.
  const leader = (await release.get("lease", "sick-operator")).spec.holderIdentity.split("_")[0];
  await lab.kubectl(["delete", "pod", leader, "-n", "sick"]);
  await release.upgrade(
    operatorChart,
    "--wait",
    "--reuse-values",
    `--set-json=pools.mig.tolerations=${JSON.stringify(taints)}`,
  );
  expect((await readyBecause("Running", "gpunodepool", "mig.sick.sick")).status).toBe("True");
  expect(await pluginNodes("sick")).toEqual(["gpu-1", "gpu-2", "gpu-3"]);
});
