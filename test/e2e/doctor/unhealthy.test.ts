import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { connect } from "../../../hooks/src/cluster/connect.js";
import { diagnose } from "../../../hooks/src/doctor/diagnose.js";
import type { Finding } from "../../../hooks/src/model/finding.js";
import { crdlift } from "../../support/cli.js";
import { hookTemplate, writeChart } from "../../support/helm-charts.js";
import { HelmRelease } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { followRemedy } from "../../support/remedy.js";
import { ago, openCrd, podEvent, put, workload } from "./states.js";

const lab = useLab();
let cluster: Cluster;
beforeAll(async () => void (cluster = await connect({ kubeconfig: lab.kubeconfig })));
afterAll(() => cluster.close());

/** Waits until all that the doctor says of a namespace is this. With nothing, until it is healthy. */
async function says(namespace: string, ...expected: object[]): Promise<Finding[]> {
  const look = async () => {
    const all = await diagnose(cluster, { namespace });
    expect(all).toMatchObject(expected);
    return all;
  };
  return waitFor("the doctor", () => look().catch(() => false), { intervalMs: 500, timeoutMs: 90_000 }).catch(look);
}
const error = (code: string, message: RegExp) => ({ code, severity: "error", message: expect.stringMatching(message) });
const warning = (code: string, message: RegExp) => ({ ...error(code, message), severity: "warning" });

const firstPod = (namespace: string) => waitFor("a pod", async () => (await lab.get("pods", "-n", namespace)).items[0]);
const setStatus = (object: string[], status: object) =>
  lab.kubectl(["patch", ...object, "--subresource=status", "--type=merge", "-p", JSON.stringify({ status })]);

/** No scheduler takes its pod, whose status is then the test's to write. */
async function scripted(namespace: string, container: object = {}) {
  await put(lab, namespace, workload("Deployment", "operator", "any:1", { container, pod: { schedulerName: "none" } }));
  const { name } = (await firstPod(namespace)).metadata;
  const report = (ready: boolean, since: string, more: object = {}) =>
    setStatus(["pod", name, "-n", namespace], {
      phase: "Running",
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: since }],
      containerStatuses: [
        { name: "main", image: "any:1", imageID: "", ready, restartCount: 0, state: { running: {} }, ...more },
      ],
    });
  return { name, report };
}

describe("what is unhealthy gets one finding, with the best evidence, and its healthy twin none", () => {
  test.concurrent("a quota refuses the operator's pod", async () => {
    const quota = (pods: string) => ({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "q" },
      spec: { hard: { pods } },
    });
    await put(lab, "quota", quota("0"));
    await lab.kubectl(["wait", "quota/q", "-n", "quota", "--for=jsonpath={.status.used}", "--timeout=2m"]);
    await put(lab, "quota", workload("Deployment", "operator", "quota:1"), workload("StatefulSet", "store", "quota:1"));
    const refused = error("workload-not-ready", /^has 0 of 1 pod ready: FailedCreate: .*exceeded quota: q/);
    await says("quota", refused, refused);
    await put(lab, "quota", quota("10"));
    await lab.kubectl(["rollout", "restart", "deployment/operator", "statefulset/store", "-n", "quota"]);
    await says("quota");
  });

  test.concurrent("a DaemonSet's pods are refused", async () => {
    await put(lab, "class", workload("DaemonSet", "agent", "class:1", { pod: { runtimeClassName: "absent" } }));
    await says("class", error("workload-not-ready", /FailedCreate: .*RuntimeClass "absent" not found/));
    await put(lab, "class", workload("DaemonSet", "agent", "class:1"));
    await says("class");
  });

  test.concurrent("the operator is OOM-killed in a loop", async () => {
    await lab.failImage({ image: "oom:1", exitCode: 137, exitReason: "OOMKilled", log: "starting workers\n" });
    const container = { resources: { limits: { memory: "64Mi" } } };
    await put(lab, "oom", workload("Deployment", "operator", "oom:1", { container }));
    await says(
      "oom",
      error("workload-not-ready", /main ran out of memory \(OOMKilled\), at its memory limit of 64Mi$/),
    );
    await put(lab, "oom", workload("Deployment", "operator", "oom:2", { container }));
    await says("oom");
  });

  test.concurrent("it is ready between two kills", async () => {
    const { report } = await scripted("between", { resources: { limits: { memory: "64Mi" } } });
    const killed = (minutes: number) => ({
      restartCount: 14,
      lastState: { terminated: { reason: "OOMKilled", exitCode: 137, finishedAt: ago(minutes) } },
    });
    await report(true, ago(1), killed(1));
    await says("between", error("crash-loop", /after 14 restarts: .*memory limit of 64Mi/));
    await report(true, ago(3_000), killed(3_000));
    await says("between");
  });

  test.concurrent("pods wait in Init for a runtime handler", async () => {
    await lab.failImage({ image: "init:1", reason: "PodInitializing" });
    const pod = { initContainers: [{ name: "validate", image: "init:1" }] };
    await put(lab, "handler", workload("DaemonSet", "validator", "handler:1", { pod }));
    await says("handler", warning("workload-not-ready", /may only be starting/));
    const message = `Failed to create pod sandbox: failed to get sandbox runtime: no runtime for "nvidia" is configured`;
    const { name } = (await firstPod("handler")).metadata;
    await put(lab, "handler", podEvent("handler", name, "FailedCreatePodSandBox", message, { type: "Warning" }));
    await put(lab, "handler", podEvent("handler", name, "DNSConfigForming", "too many", { lastTimestamp: ago(-1) }));
    await says("handler", error("daemonset-not-ready", /the node lab lacks the runtime handler "nvidia"/));
    await lab.healImage("init:1");
    await says("handler");
  });

  test.concurrent("a driver logs its error, then three clean-up lines", async () => {
    const cleanUp = "Stopping the persistence daemon...\nUnloading kernel modules...\nUnmounting the rootfs...\n";
    await lab.failImage({ image: "module:1", log: `Starting\nCould not resolve Linux kernel version\n${cleanUp}` });
    await put(lab, "module", workload("DaemonSet", "module", "module:1"));
    const [found] = await says(
      "module",
      error("daemonset-not-ready", /exited with 1: Could not resolve Linux kernel version$/),
    );
    expect(await followRemedy(lab, found)).toContain("module:1");
    await lab.healImage("module:1");
    await waitFor("no error", async () =>
      (await diagnose(cluster, { namespace: "module" })).every(({ code }) => code === "crash-loop"),
    );
    await put(lab, "module", workload("DaemonSet", "module", "module:2"));
    await says("module");
  });

  test.concurrent("a new pod can't be scheduled, while the old one serves", async () => {
    await put(lab, "surge", workload("Deployment", "operator", "surge:1"));
    await says("surge");
    await put(lab, "surge", workload("Deployment", "operator", "surge:1", { pod: { nodeSelector: { pool: "none" } } }));
    await says("surge", error("workload-not-ready", /^has not rolled out: the pod can't be scheduled: .*didn't match/));
  });

  test.concurrent("a readiness probe fails", async () => {
    const { name, report } = await scripted("probe");
    await report(false, ago(0));
    await put(lab, "probe", podEvent("probe", name, "Unhealthy", "Readiness probe failed: 503", { type: "Warning" }));
    await says("probe", warning("workload-not-ready", /may only be starting.*Readiness probe failed: 503/));
    const starting = await crdlift(lab, ["doctor", "-n", "probe"]);
    expect(starting).toMatchObject({ code: 0, summary: expect.stringMatching(/^Found no error, and 1 warning/) });
    await report(false, ago(20));
    await says("probe", error("workload-not-ready", /Readiness probe failed: 503/));
    await report(true, ago(0));
    await says("probe");
  });

  test.concurrent("a known cause takes the symptom's place", async () => {
    await lab.failImage({ image: "cause:1", reason: "ErrImagePull", message: "cause:1: not found" });
    await put(lab, "cause", workload("Deployment", "operator", "cause:1"));
    await says("cause", error("image-unavailable", /no such tag/));
  });

  test.concurrent("a chart's own hook fails", async () => {
    await lab.failImage({ image: "own:1", log: "Error: the licence has expired\n" });
    const chart = writeChart({
      crdlift: false,
      files: { "templates/hook.yaml": hookTemplate("pre-install", 0, "own:1") },
    });
    await expect(new HelmRelease(lab, "helm3", "own").install(chart)).rejects.toThrow("BackoffLimitExceeded");
    await says("own", error("job-failed", /the licence has expired$/), warning("release-failed", /failed pre-install/));
  });

  test.concurrent("an operator's condition has failed", async () => {
    const policy = (status: unknown) => ({
      apiVersion: "said.example.com/v1",
      kind: "Policy",
      metadata: { name: "p" },
      status,
    });
    await put(lab, "said", openCrd("Policy", "said.example.com"));
    await lab.kubectl(["wait", "--for=condition=Established", "crd/policys.said.example.com"]);
    await put(
      lab,
      "said",
      policy({ conditions: [{ type: "Ready", status: "False", reason: "NoLicence", message: "expired" }] }),
    );
    await says("said", { ...error("condition-failed", /^has Ready=False \(NoLicence\): expired$/), object: "said/p" });
    await put(lab, "said", policy({ state: "notReady" }));
    await says("said", error("condition-failed", /the state notReady/));
    await put(
      lab,
      "said",
      policy({ state: "ready", conditions: [{ type: "Degraded", status: "False" }, null, "odd"] }),
    );
    await says("said");
  });

  test.concurrent("OLM's conditions have failed", async () => {
    const olm = (kind: string, status: object) => ({
      apiVersion: "operators.coreos.com/v1alpha1",
      kind,
      metadata: { name: "gpu" },
      status,
    });
    for (const kind of ["ClusterServiceVersion", "Subscription"]) {
      await put(lab, "olm", openCrd(kind, "operators.coreos.com", ["v1alpha1"]));
      await lab.kubectl(["wait", "--for=condition=Established", `crd/${kind.toLowerCase()}s.operators.coreos.com`]);
    }
    const resolution = (status: string) => ({
      conditions: [{ type: "ResolutionFailed", status, message: "no such package" }],
    });
    const failed = { phase: "Failed", reason: "NoOperatorGroup", message: "no operatorgroups" };
    await put(lab, "olm", olm("ClusterServiceVersion", failed), olm("Subscription", resolution("True")));
    await says(
      "olm",
      error("olm-not-ready", /is Failed \(NoOperatorGroup\)/),
      error("olm-not-ready", /no such package/),
    );
    await put(
      lab,
      "olm",
      olm("ClusterServiceVersion", { phase: "Succeeded" }),
      olm("Subscription", resolution("False")),
    );
    await says("olm");
  });
});

test("a GPU node that no device plugin selects, and one that is not ready", async () => {
  const wanted = { "nvidia.com/gpu.deploy.device-plugin": "true" };
  await lab.addNode("gpu-1", { labels: { "nvidia.com/gpu.present": "true" } });
  await put(lab, "skips", workload("DaemonSet", "nvidia-device-plugin", "skips:1", { pod: { nodeSelector: wanted } }));
  await says("skips", error("gpu-node-skipped", /1 GPU node, gpu-1: its nodeSelector wants nvidia.com\/gpu.deploy/));
  await lab.kubectl(["label", "node", "gpu-1", "nvidia.com/gpu.deploy.device-plugin=true"]);
  await firstPod("skips");
  await says("skips");

  const conditions = [{ type: "Ready", status: "Unknown", message: "Kubelet stopped posting node status." }];
  await setStatus(["node", "gpu-1"], { conditions });
  const [down] = await says("skips", error("node-not-ready", /stopped posting/));
  expect(await followRemedy(lab, down)).toContain("gpu-1");
  await lab.kubectl(["delete", "node", "gpu-1"]);
});

test("a plugin that fails on the nodes with no GPU: the remedy labels the others", async () => {
  await lab.addNode("bare", { capacity: { "nvidia.com/gpu": "1" } });
  await lab.failImage({ image: "nvml:1", nodes: ["lab"], log: "failed to initialize NVML\n" });
  await put(lab, "label", workload("DaemonSet", "nvidia-plugin", "nvml:1"));
  await followRemedy(lab, (await says("label", error("daemonset-not-ready", /the ones with no GPU/)))[0]);
  expect((await lab.get("nodes", "-l", "nvidia.com/gpu.present=true")).items).toMatchObject([
    { metadata: { name: "bare" } },
  ]);
});

test("neither a misspelt namespace nor an account that sees no pods is called healthy", async () => {
  const misspelt = await crdlift(lab, ["doctor", "-n", "no-such"]);
  expect(misspelt.found("nothing-found")).toHaveLength(1);
  const blind = await crdlift(lab, ["doctor", "-n", "oom"], { kubeconfig: await lab.kubeconfigFor("oom", "blind") });
  expect(blind.code).toBe(1);
  expect(misspelt.summary + blind.summary).not.toContain("no problem");
});
