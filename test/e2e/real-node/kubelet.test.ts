import { beforeAll, describe, expect, test } from "@jest/globals";
import { BUSYBOX_IMAGE, NODE_IMAGE } from "../../../scripts/src/lab/real-node/images.js";
import { REAL_NODE } from "../../../scripts/src/lab/real-node/machine.js";
import { podEvent, put, workload } from "../doctor/states.js";
import { crdlift } from "../../support/cli.js";
import { operatorChart, operatorTemplate, Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, outputOf } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";

const PATIENCE_MS = 30 * 60_000;
const slowly = { timeoutMs: PATIENCE_MS / 2, intervalMs: 3_000 };
const WAIT = ["--wait", "--timeout=20m"];
/** Emulation is slow. Every other value, the memory limit too, is the chart's default. */
const SLOW_HOOKS = "--set=crdlift.timeout=15m";

(process.env.CRDLIFT_REAL_NODE ? describe : describe.skip)("on a real kubelet (scripts/test-real-node)", () => {
  const lab = useLab({ realNode: true });
  const podsOf = async (namespace: string, selector: string) =>
    (await lab.get("pods", "-n", namespace, "-l", selector)).items;

  describe("the example chart, under Pod Security `restricted`", () => {
    const release = new HelmRelease(lab, "helm3", "gpu");
    const policy = () => lab.get("gpupolicy", "gpu.gpu");
    let uid: string;
    beforeAll(async () => {
      await lab.kubectl(["create", "namespace", "gpu"]);
      await lab.kubectl(["label", "namespace", "gpu", "pod-security.kubernetes.io/enforce=restricted"]);
    });
    const step = (name: string, body: () => Promise<void>) => test(name, body, PATIENCE_MS);

    step("installs, and its hooks run under their memory limit", async () => {
      await release.install(operatorChart, ...WAIT, SLOW_HOOKS, "--set=crdlift.keepJobs=true");
      await lab.kubectl(["wait", "gpupolicy/gpu.gpu", "--for=condition=Reconciled", "--timeout=10m"]);
      uid = (await policy()).metadata.uid;
      const hooks = await podsOf("gpu", "app.kubernetes.io/component in (pre,post)");
      // A container's status has the limit that the runtime enforces.
      const ended = { resources: { limits: { memory: "1Gi" } }, state: { terminated: { reason: "Completed" } } };
      expect(hooks.map(({ status }) => status.containerStatuses[0])).toMatchObject([ended, ended]);
    });

    step("upgrades", async () => {
      await release.upgrade(operatorChart, ...WAIT, SLOW_HOOKS, "--set=policy.settings.migStrategy=mixed");
      expect(await policy()).toMatchObject({ metadata: { uid }, spec: { settings: { migStrategy: "mixed" } } });
    });

    step("rolls back", async () => {
      await release.rollback(1, ...WAIT);
      expect(await policy()).toMatchObject({ metadata: { uid }, spec: { settings: { migStrategy: "none" } } });
    });

    step("passes `helm test`", async () => {
      expect(outputOf(await release.helm(["test", "gpu", "--timeout=20m"]))).toContain("Found no problem");
    });

    step("uninstalls, and leaves its CRDs", async () => {
      await release.uninstall(...WAIT);
      expect((await lab.get("gpupolicies,gpunodepools")).items).toEqual([]);
      expect((await lab.get("deployments", "-n", "gpu")).items).toEqual([]);
    });
  });

  test(
    "a hook that is PID 1 stops on SIGTERM, says so, and gives up its lock",
    async () => {
      const files = {
        "crdlift/crds/widgets.yaml": new Widgets("signal").crd(["size"]),
        "crdlift/resources/widget.yaml": new Widgets("signal").object("one", { size: "1" }),
        "templates/operator.yaml": operatorTemplate("localhost:5000/never:1"),
      };
      const release = new HelmRelease(lab, "helm3", "signal");
      const install = release.install(writeChart({ files }), "--timeout=20m", SLOW_HOOKS).catch(String);
      const logs = ["logs", "-n", "signal", "job/signal-crdlift-post"];
      const isWaiting = async () => (await lab.kubectl(logs, { allowFailure: true })).stdout.includes("waiting");
      await waitFor("the post hook to wait", isWaiting, slowly);

      // A finalizer keeps the pod's last status readable. The kernel drops a signal that PID 1 does not handle.
      const [{ metadata }] = await podsOf("signal", "app.kubernetes.io/component=post");
      const pod = ["pod", metadata.name, "-n", "signal"];
      const hold = [{ op: "add", path: "/metadata/finalizers/-", value: "example.com/read" }];
      await lab.kubectl(["patch", ...pod, "--type=json", "-p", JSON.stringify(hold)]);
      await lab.kubectl(["delete", ...pod, "--wait=false"]);
      const ended = async () => (await lab.get(...pod)).status.containerStatuses[0].state.terminated;
      expect(await waitFor("the hook to end", ended, slowly)).toMatchObject({
        exitCode: 3,
        message: expect.stringContaining("stopped by SIGTERM"),
      });
      const leases = (await lab.get("leases", "-n", "signal")).items;
      expect(leases.filter(({ spec }) => spec.holderIdentity)).toEqual([]);
      expect(await install).toContain("post-install");
    },
    PATIENCE_MS,
  );

  describe("the doctor", () => {
    const findingsIn = async (namespace: string) =>
      (await crdlift(lab, ["doctor", `--namespace=${namespace}`])).findings;

    /** The workload is removed afterwards, since a crash loop keeps the emulator busy. */
    function finds(name: string, code: string, message: RegExp, objects: object[]) {
      const namespace = name.toLowerCase().replaceAll(" ", "-");
      const body = async () => {
        await put(lab, namespace, ...objects);
        let last;
        const isFound = async () =>
          (last = await findingsIn(namespace)).find((one) => one.code === code && message.test(one.message));
        const finding = await waitFor(name, isFound, { ...slowly, timeoutMs: 300_000 }).catch(() => last);
        await lab.kubectl(["delete", "deployments,daemonsets", "--all", "-n", namespace]);
        expect(finding).toMatchObject({ code, severity: "error" });
      };
      test(`finds ${name}`, body, PATIENCE_MS);
    }

    finds("a missing handler", "daemonset-not-ready", /node real lacks the runtime handler "nvidia"/, [
      { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", metadata: { name: "nvidia" }, handler: "nvidia" },
      workload("DaemonSet", "validator", BUSYBOX_IMAGE, {
        pod: { runtimeClassName: "nvidia", initContainers: [{ name: "first", image: BUSYBOX_IMAGE }] },
      }),
    ]);
    finds("an OOM kill", "workload-not-ready", /OOMKilled.*memory limit of 24Mi/, [
      workload("Deployment", "operator", BUSYBOX_IMAGE, {
        container: { command: ["tail", "/dev/zero"], resources: { limits: { memory: "24Mi" } } },
      }),
    ]);
    finds("an unknown flag", "chart-image-skew", /passes --leader-elect, which the image .* does not know/, [
      workload("Deployment", "operator", NODE_IMAGE, { container: { command: ["node", "--leader-elect"] } }),
    ]);
    finds("a missing image", "image-unavailable", /the registry has no such tag/, [
      workload("Deployment", "operator", "127.0.0.1:5000/operator:v9"),
    ]);

    test("believes the kubelet's configz over an event", async () => {
      const on = { source: { host: REAL_NODE } };
      const blames = async (namespace: string, message: string) => {
        await put(lab, namespace, podEvent(namespace, "gone", "FailedCreatePodSandBox", message, on));
        return (await findingsIn(namespace)).some(({ code }) => code === "cgroup-driver-mismatch");
      };
      // This kubelet uses cgroupfs. Without its configz, both events would be believed.
      expect(await blames("cgroupfs", "expected cgroupsPath to be of format")).toBe(true);
      expect(await blames("systemd", "cgroupfs cgroup manager, but received systemd slice")).toBe(false);
    });
  });
});
