import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { connect } from "../../../hooks/src/cluster/connect.js";
import { CHECKS, diagnose } from "../../../hooks/src/doctor/diagnose.js";
import { Evidence } from "../../../hooks/src/doctor/evidence.js";
import type { Finding } from "../../../hooks/src/model/finding.js";
import { sha256 } from "../../../hooks/src/model/json.js";
import { program } from "../../support/cli.js";
import { operatorTemplate, writeChart } from "../../support/helm-charts.js";
import { HelmRelease } from "../../support/helm.js";
import { run, toolPath, useLab, waitFor } from "../../support/lab.js";
import { folderOf } from "../../unit/folder.js";
import { followRemedy } from "../../support/remedy.js";
import { ago, job, openCrd, podEvent, put, workload } from "./states.js";

const lab = useLab();
let cluster: Cluster;
beforeAll(async () => void (cluster = await connect({ kubeconfig: lab.kubeconfig })));
afterAll(() => cluster.close());

const GPU = { "nvidia.com/gpu.present": "true" };

function doctor(args: string[], kubeconfig = lab.kubeconfig) {
  const command = [program, "doctor", ...args];
  return run(process.execPath, command, { env: { KUBECONFIG: kubeconfig }, allowFailure: true });
}

/** One check's findings in a namespace, or about the CRDs of the group that is named after it. */
async function findings(code: string, namespace: string): Promise<Finding[]> {
  const all = await CHECKS[code](new Evidence(cluster, { namespace }));
  return all.filter(({ crd }) => crd === undefined || crd.endsWith(`.${namespace}.example.com`));
}

const found = (code: string, namespace: string, holds: (all: Finding[]) => boolean = (all) => all.length > 0) =>
  waitFor(code, () => findings(code, namespace).then((all) => holds(all) && all), { intervalMs: 500 });
const cured = (code: string, namespace: string) => found(code, namespace, (all) => all.length === 0);

const follow = (finding: Finding, words = {}) => followRemedy(lab, finding, words);

test("a healthy cluster gets exit 0 and one line", async () => {
  await put(lab, "well", openCrd("Widget", "well.example.com"), workload("DaemonSet", "agent", "agent:1"));
  const chart = writeChart({ crdlift: false, files: { "templates/operator.yaml": operatorTemplate("operator:1") } });
  await new HelmRelease(lab, "helm3", "well").install(chart, "--wait");
  expect(await doctor([])).toEqual({
    code: 0,
    stdout:
      "Found no problem. Looked at all namespaces: 1 Deployment, 1 DaemonSet, 2 pods, 1 node, 1 Helm release, 1 CRD. Tried: reads at every served version.\n",
    stderr: "",
  });
});

describe("each broken state is found, and its healthy twin is not", () => {
  test.concurrent("crd-missing", async () => {
    const log = `{"level":"error","error":"no matches for kind \\"Driver\\" in version \\"missing.example.com/v1\\""}\n`;
    await lab.failImage({ image: "missing:1", log });
    await put(lab, "missing", workload("Deployment", "operator", "missing:1"));
    const message = "can't find Driver (missing.example.com/v1), which the cluster does not serve";
    expect(await found("crd-missing", "missing")).toMatchObject([
      { severity: "error", object: "Deployment missing/operator", message },
    ]);

    await put(lab, "missing", openCrd("Driver", "missing.example.com", ["v2"]));
    await found("crd-missing", "missing", ([one]) => one?.message.endsWith("serves only as missing.example.com/v2"));
    // The remedy adds what the chart has, and takes nothing from the cluster.
    const files = { "crds/drivers.yaml": openCrd("Driver", "missing.example.com", ["v1"]) };
    await follow((await findings("crd-missing", "missing"))[0], { CHART: writeChart({ crdlift: false, files }) });
    expect(await lab.servedVersions("drivers.missing.example.com")).toEqual(["v1", "v2"]);
    await cured("crd-missing", "missing");
  });

  test.concurrent("chart-image-skew", async () => {
    await lab.failImage({ image: "skew:old", log: "unknown flag: --leader-elect\nUsage of operator:\n", exitCode: 2 });
    await lab.failImage({ image: "skew:other", log: "panic: nil map\n" });
    await put(lab, "skew", workload("Deployment", "crashes-otherwise", "skew:other"));
    const files = { "templates/operator.yaml": operatorTemplate("skew:old") };
    await new HelmRelease(lab, "helm3", "skew").install(writeChart({ crdlift: false, version: "2.3.0", files }));
    const message = "the chart widgets-2.3.0 passes --leader-elect, which the image skew:old does not know";
    expect(await found("chart-image-skew", "skew")).toMatchObject([{ object: "Deployment skew/operator", message }]);
    await lab.healImage("skew:old");
    await cured("chart-image-skew", "skew");
  });

  test.concurrent("image-unavailable", async () => {
    const message = `rpc error: code = NotFound desc = failed to resolve reference "pull:401": pull:401: not found`;
    await lab.failImage({ image: "pull:401", reason: "ErrImagePull", message });
    await lab.failImage({ image: "pull:2", reason: "ImagePullBackOff", message: `Back-off pulling image "pull:2"` });
    const backingOff = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "private" },
      spec: { containers: [{ name: "main", image: "pull:2" }] },
    };
    await put(lab, "pull", workload("Deployment", "untagged", "pull:401"), workload("Deployment", "fine", "pull:3"));
    await waitFor("the namespace's account", async () => (await lab.get("sa", "-n", "pull")).items.length > 0);
    await put(
      lab,
      "pull",
      backingOff,
      podEvent("pull", "private", "Failed", `Failed to pull image "pull:2": 401 Unauthorized`),
    );
    expect(await found("image-unavailable", "pull", (all) => all.length === 2)).toMatchObject([
      { object: "Pod pull/private", message: expect.stringContaining("pull:2: credentials are missing") },
      {
        object: "Deployment pull/untagged",
        message: expect.stringContaining("pull:401: the registry has no such tag"),
      },
    ]);
  });

  test.concurrent("daemonset-not-ready, with 1 and 1 nodes and with 3 and 2; taint-not-tolerated", async () => {
    const plugin = (pod = {}) => workload("DaemonSet", "nvidia-plugin", "plugin:1", { pod });
    const blames = (text: string) => found("daemonset-not-ready", "gpu", ([one]) => one?.message.includes(text));
    await lab.failImage({ image: "plugin:1", nodes: ["lab", "cpu-2", "cpu-3"], log: "failed to initialize NVML\n" });
    await lab.addNode("gpu-1", { labels: GPU });
    await put(lab, "gpu", plugin());
    const [small] = await blames(
      "1 of 2 nodes, the ones with no GPU: lab. On lab: main exited with 1: failed to initialize NVML",
    );
    expect(small.remedy).toContain(`nodeSelector: {nvidia.com/gpu.present: "true"}`);
    await Promise.all([lab.addNode("cpu-2"), lab.addNode("cpu-3"), lab.addNode("gpu-2", { labels: GPU })]);
    await blames("3 of 5 nodes, the ones with no GPU: cpu-2, cpu-3, lab");
    await put(lab, "gpu", plugin({ nodeSelector: GPU }));
    await cured("daemonset-not-ready", "gpu");

    expect(await findings("taint-not-tolerated", "gpu")).toEqual([]);
    await lab.addNode("gpu-3", { labels: GPU, taints: [{ key: "dedicated", value: "ml", effect: "NoSchedule" }] });
    const [tainted] = await findings("taint-not-tolerated", "gpu");
    expect(tainted.message).toContain("gpu-3");
    expect(tainted.remedy).toContain(`{key: dedicated, operator: Equal, value: "ml", effect: NoSchedule}`);
    await put(lab, "gpu", plugin({ nodeSelector: GPU, tolerations: [{ key: "dedicated", operator: "Exists" }] }));
    expect(await findings("taint-not-tolerated", "gpu")).toEqual([]);
  });

  test.concurrent("olm-install-stuck", async () => {
    const olm = (kind: string, name: string, more: object, metadata = {}) => ({
      apiVersion: "operators.coreos.com/v1alpha1",
      kind,
      metadata: { name, ...metadata },
      ...more,
    });
    const catalog = (lastObservedState: string) =>
      olm("CatalogSource", "certified", { status: { connectionState: { lastObservedState } } });
    const unpack = sha256("bundle:1").slice(0, 63);
    const plan = async (name: string, minutes: number) => {
      const { uid } = (await lab.get("subscriptions", "gpu", "-n", "olm")).metadata;
      const ownerReferences = [{ apiVersion: "operators.coreos.com/v1alpha1", kind: "Subscription", name: "gpu", uid }];
      const conditions = [{ type: "BundleLookupPending", status: "True", lastTransitionTime: ago(minutes) }];
      const catalogSourceRef = { name: "certified", namespace: "marketplace" };
      const status = { phase: "Installing", bundleLookups: [{ path: "bundle:1", catalogSourceRef, conditions }] };
      return olm("InstallPlan", name, { status }, { ownerReferences });
    };
    const said = async () => (await findings("olm-install-stuck", "olm")).map(({ message }) => message).join("\n");
    await put(
      lab,
      "olm",
      ...["InstallPlan", "CatalogSource", "Subscription"].map((kind) =>
        openCrd(kind, "operators.coreos.com", ["v1alpha1"]),
      ),
    );
    await lab.kubectl(["wait", "--for=condition=Established", "crd/subscriptions.operators.coreos.com"]);
    await put(lab, "marketplace", catalog("READY"));
    await put(lab, "olm", olm("Subscription", "gpu", {}));
    await put(lab, "olm", await plan("first", 0));
    expect(await said()).toBe("");

    await put(lab, "olm", await plan("first", 30));
    expect(await said()).toMatch(/Job is missing from marketplace; the catalog marketplace\/certified is ready/);
    await lab.failImage({ image: "bundle:1" });
    await put(lab, "marketplace", job(unpack, "bundle:1"), catalog("TRANSIENT_FAILURE"));
    await waitFor("the Job to fail", async () =>
      /\w failed \(BackoffLimitExceeded\).* not ready \(TRANSIENT/.test(await said()),
    );

    const created = Date.parse((await lab.get("job", unpack, "-n", "marketplace")).metadata.creationTimestamp);
    await waitFor("the next second", () => Date.now() > created + 1000);
    await lab.kubectl(["delete", "installplan", "first", "-n", "olm"]);
    await put(lab, "olm", await plan("second", 0));
    expect(await said()).toContain("is left from an earlier install");
    await follow((await findings("olm-install-stuck", "olm"))[0]);
    expect((await lab.get("jobs", "-n", "marketplace")).items).toEqual([]);
    expect(await said()).toBe("");

    const conditions = [{ type: "BundleUnpackFailed", status: "True", message: "DeadlineExceeded" }];
    const spec = { source: "certified", sourceNamespace: "marketplace" };
    await put(lab, "olm", olm("Subscription", "newer", { spec, status: { conditions } }));
    expect(await said()).toContain("has BundleUnpackFailed (DeadlineExceeded)");
    await lab.kubectl(["delete", "subscription", "newer", "-n", "olm"]);

    // In an upgrade, the Subscription is what owns the installed CSV.
    await put(lab, "olm", olm("Subscription", "gpu", { status: { installedCSV: "gpu.v1" } }));
    const { uid } = (await lab.get("subscriptions", "gpu", "-n", "olm")).metadata;
    await put(lab, "olm", await plan("upgrade", 30));
    await follow((await findings("olm-install-stuck", "olm"))[0]);
    expect(await lab.get("subscriptions", "gpu", "-n", "olm")).toMatchObject({
      metadata: { uid },
      status: { installedCSV: "gpu.v1" },
    });
    expect(await said()).toBe("");
  });

  test.concurrent("release-pending", async () => {
    const release = new HelmRelease(lab, "helm3", "pending");
    const chart = writeChart({ crdlift: false });
    await release.install(chart);
    await release.upgrade(chart);
    expect(await findings("release-pending", "pending")).toEqual([]);
    const label = (...labels: string[]) =>
      lab.kubectl(["label", "--overwrite", "-n", "pending", "secret/sh.helm.release.v1.pending.v2", ...labels]);
    await label("status=pending-upgrade", `modifiedAt=${Math.floor(Date.now() / 1000)}`);
    expect(await findings("release-pending", "pending")).toMatchObject([{ severity: "warning" }]);
    await label("modifiedAt=1700000000");
    const [stuck] = await findings("release-pending", "pending");
    expect(stuck).toMatchObject({
      severity: "error",
      remedy: expect.stringContaining("helm rollback pending 1 -n pending"),
    });
    await follow(stuck);
    expect(await findings("release-pending", "pending")).toEqual([]);
  });

  test.concurrent("release-pending on a first install, whose remedy deletes no CRD", async () => {
    const crd = openCrd("Widget", "killed.example.com");
    const files = { "templates/crd.yaml": crd, "templates/operator.yaml": operatorTemplate("killed:1") };
    await lab.failImage({ image: "killed:1" });
    await put(lab, "killed");
    const args = ["install", "killed", writeChart({ crdlift: false, files }), "-n", "killed", "--wait"];
    const env = { KUBECONFIG: lab.kubeconfig, HOME: lab.dir };
    const helm = spawn(await toolPath("helm3"), args, { env, stdio: "ignore" });
    await waitFor("its Deployment", async () => (await lab.get("deployments", "-n", "killed")).items.length > 0);
    helm.kill("SIGKILL");
    await once(helm, "exit");
    const { uid } = (await lab.get("crd", crd.metadata.name)).metadata;
    await follow((await findings("release-pending", "killed"))[0]);
    expect(await new HelmRelease(lab, "helm3", "killed").status()).toBe("deployed");
    expect((await lab.get("crd", crd.metadata.name)).metadata.uid).toBe(uid);
  });

  test.concurrent("stored-versions-stale, release-version-unserved and managed-fields-stale", async () => {
    const group = "old.example.com";
    const codes = ["stored-versions-stale", "release-version-unserved", "managed-fields-stale"];
    const widget = (version: string) => ({
      apiVersion: `${group}/${version}`,
      kind: "Widget",
      metadata: { name: "one" },
      spec: { size: 1 },
    });
    await put(lab, "old", openCrd("Widget", group, ["v1beta1"]));
    await lab.kubectl(["wait", "--for=condition=Established", `crd/widgets.${group}`]);
    await new HelmRelease(lab, "helm4", "old").install(
      writeChart({ crdlift: false, files: { "templates/widget.yaml": widget("v1beta1") } }),
    );
    for (const code of codes) expect(await findings(code, "old")).toEqual([]);

    await put(lab, "old", openCrd("Widget", group, ["v1beta1", "v1"]));
    const [stale] = await findings("stored-versions-stale", "old");
    expect(stale.message).toContain("still lists v1beta1 beside v1");
    await follow(stale);
    expect(await findings("stored-versions-stale", "old")).toEqual([]);

    await put(lab, "old", openCrd("Widget", group, ["v1"]));
    const [unserved] = await found("release-version-unserved", "old");
    expect(unserved.message).toContain(`Widget ${group}/v1beta1, which is not served (${group}/v1 is)`);
    const [entries] = await findings("managed-fields-stale", "old");
    expect(entries.message).toMatch(/^v1beta1 is removed.*old\/one$/);
    await expect(put(lab, "old", widget("v1"))).rejects.toThrow("request to convert CR to an invalid group/version");
    await follow(entries);
    await put(lab, "old", widget("v1"));
    expect(await findings("managed-fields-stale", "old")).toEqual([]);
  });

  test.concurrent("crd-terminating and crd-not-established", async () => {
    const group = "stuck.example.com";
    const metadata = { name: "held", finalizers: ["example.com/clean-up"] };
    await put(lab, "stuck", openCrd("Widget", group));
    await lab.kubectl(["wait", "--for=condition=Established", `crd/widgets.${group}`]);
    await put(lab, "stuck", { apiVersion: `${group}/v1`, kind: "Widget", metadata } as never);
    for (const code of ["crd-terminating", "crd-not-established"]) expect(await findings(code, "stuck")).toEqual([]);

    await put(lab, "stuck", openCrd("Gadget", group, ["v1"], { names: { kind: "Widget", plural: "gadgets" } }));
    expect(await found("crd-not-established", "stuck")).toMatchObject([
      { crd: `gadgets.${group}`, message: expect.stringContaining("already in use") },
    ]);
    await lab.kubectl(["delete", `crd/widgets.${group}`, "--wait=false"]);
    await found("crd-terminating", "stuck", ([one]) =>
      one?.message.includes("(stuck/held) still held by example.com/clean-up"),
    );
  });

  test.concurrent("conversion-webhook-down", async () => {
    const clientConfig = { service: { namespace: "convert", name: "webhook" } };
    const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    await put(lab, "convert", openCrd("Widget", "convert.example.com", ["v1", "v2"], { conversion }));
    expect(await findings("conversion-webhook-down", "convert")).toMatchObject([
      { severity: "error", message: expect.stringContaining("convert/webhook, has no ready endpoint") },
    ]);
    await lab.kubectl(["create", "service", "clusterip", "webhook", "--clusterip=None", "-n", "convert"]);
    await follow((await findings("conversion-webhook-down", "convert"))[0]);
    await lab.kubectl(["delete", "service", "webhook", "-n", "convert"]);
    // With no Service and no object to convert, nothing is ever sent to this documentation address.
    const slice = {
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { name: "webhook", labels: { "kubernetes.io/service-name": "webhook" } },
      addressType: "IPv4",
      endpoints: [{ addresses: ["192.0.2.1"], conditions: { ready: true } }],
    };
    await put(lab, "convert", slice);
    expect(await findings("conversion-webhook-down", "convert")).toEqual([]);
  });

  test.concurrent("a dead conversion webhook hides no object of a CRD with one version", async () => {
    const clientConfig = { service: { namespace: "unconverted", name: "webhook" } };
    const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    await put(lab, "unconverted", openCrd("Widget", "unconverted.example.com", ["v1"], { conversion }));
    const status = { conditions: [{ type: "Degraded", status: "True" }] };
    const widget = { apiVersion: "unconverted.example.com/v1", kind: "Widget", metadata: { name: "a" }, status };
    await put(lab, "unconverted", widget);
    expect(await findings("condition-failed", "unconverted")).toMatchObject([{ object: "unconverted/a" }]);
  });

  test.concurrent("hook-failed", async () => {
    const labels = { "app.kubernetes.io/name": "crdlift", "app.kubernetes.io/instance": "hooked" };
    await lab.failImage({ image: "hook:1", message: "Refused.\n2 objects would be invalid" });
    await put(lab, "hooked", job("pre", "hook:1", labels), job("post", "hook:2", labels), job("not-ours", "hook:1"));
    expect(await found("hook-failed", "hooked")).toMatchObject([
      { object: "Job hooked/pre", message: "failed: Refused. 2 objects would be invalid" },
    ]);
    await follow((await findings("hook-failed", "hooked"))[0]);
  });
});

test("cgroup-driver-mismatch, from events and node conditions", async () => {
  const node = (name: string, status: object) => {
    const spec = { taints: [{ key: "node.kubernetes.io/not-ready", effect: "NoSchedule" }] };
    return cluster.request({ method: "POST", path: "/api/v1/nodes", body: { metadata: { name }, spec, status } });
  };
  const said = async () =>
    (await findings("cgroup-driver-mismatch", "cgroup")).map((one) => `${one.severity} ${one.object} ${one.message}`);
  const refusal = `runc create failed: expected cgroupsPath to be of format "slice:prefix:name" for systemd cgroups`;
  const on = { source: { host: "worker" }, count: 5 };
  await node("worker", { nodeInfo: { containerRuntimeVersion: "containerd://1.7.0" } });
  await put(
    lab,
    "cgroup",
    podEvent("cgroup", "a", "FailedCreatePodSandBox", "failed to set up the network", on),
    podEvent("cgroup", "long-gone", "FailedCreatePodSandBox", refusal, { ...on, lastTimestamp: ago(50) }),
  );
  expect(await said()).toEqual([]);

  await put(
    lab,
    "cgroup",
    ...["a", "b"].map((pod) => podEvent("cgroup", pod, "SandboxChanged", "Pod sandbox changed", on)),
  );
  expect(await said()).toEqual([expect.stringMatching(/^warning Node worker keeps re-creating/)]);
  await put(lab, "cgroup", podEvent("cgroup", "b", "FailedCreatePodSandBox", refusal, on));
  const message = `kubelet cgroup driver: "systemd" is different from docker cgroup driver: "cgroupfs"`;
  await node("old", { conditions: [{ type: "Ready", status: "False", message }] });
  expect(await said()).toEqual([
    expect.stringMatching(/^error Node old the kubelet uses systemd and the runtime cgroupfs/),
    expect.stringMatching(/^error Node worker the kubelet uses cgroupfs and the runtime systemd/),
  ]);
  const root = folderOf({ "var/lib/kubelet/config.yaml": "cgroupDriver: cgroupfs", "etc/containerd/config.toml": "" });
  await follow((await findings("cgroup-driver-mismatch", "cgroup"))[0], { "/": root });
});

test("a problem gives exit 1, and --release leaves other releases out", async () => {
  const { code, stdout } = await doctor(["--namespace=hooked", "--release=hooked", "--output=json"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings).toContainEqual(expect.objectContaining({ code: "hook-failed" }));
  const others = await diagnose(cluster, { namespace: "hooked", release: "other" });
  expect(others.map((finding) => finding.code)).not.toContain("hook-failed");
});

test("--release looks only at the CRDs that the release owns", async () => {
  const crds = async () =>
    (await diagnose(cluster, { namespace: "well", release: "well" })).flatMap(({ crd }) => crd ?? []);
  expect(await crds()).toContain("widgets.stuck.example.com");
  const args = ["upgrade", "--crds=-", "--release=well", "--namespace=well", `--kubeconfig=${lab.kubeconfig}`];
  await run(process.execPath, [program, ...args], {
    input: JSON.stringify(openCrd("Widget", "well.example.com")),
  });
  expect(await crds()).toEqual([]);
});

test("a check that lacks a permission says so, and the others go on", async () => {
  await lab.kubectl(["create", "role", "pods", "-n", "pull", "--verb=list", "--resource=pods"]);
  await lab.kubectl(["create", "rolebinding", "pods", "-n", "pull", "--role=pods", "--serviceaccount=pull:viewer"]);
  const { code, stdout } = await doctor(["--namespace=pull"], await lab.kubeconfigFor("pull", "viewer"));
  expect(code).toBe(1);
  expect(stdout).toContain("the registry has no such tag");
  expect(stdout).toContain("no permission to list customresourcedefinitions, so not checked: crd-terminating");
  expect(stdout).toContain("no permission to list secrets, so not checked: release-pending");
});
