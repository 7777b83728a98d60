import { expect, test } from "@jest/globals";
import { imagesOf, operatorRelease, type OperatorRelease } from "../../../scripts/src/lab/operators.js";
import { HelmRelease } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { describeWithPods } from "../../support/pod-network.js";
import { Deployer } from "./deployers.js";

const OLD = operatorRelease("gpu-operator", "v23.6.1");
const NEW = operatorRelease("gpu-operator", "v23.9.0");
const DRIVERS = { [OLD.tag]: "535.104.05", [NEW.tag]: "535.104.12" };

/** What node-feature-discovery would find, if the lab ran it. */
const FEATURES = {
  "pci-10de.present": "true",
  "kernel-version.full": "5.15.0-generic",
  "system-os_release.ID": "ubuntu",
  "system-os_release.VERSION_ID": "22.04",
};

const slowImage = ({ tag }: OperatorRelease) => `lab/discovery:${tag}`;
const values = ({ tag }: OperatorRelease) => [
  `--set=operator.repository=lab,operator.version=${tag}`,
  `--set=node-feature-discovery.image.repository=lab/discovery,node-feature-discovery.image.tag=${tag}`,
];

describeWithPods("the real gpu-operator", [OLD, NEW], () => {
  const lab = useLab({ podNetwork: true, images: imagesOf([OLD, NEW]) });
  const deployer = new Deployer(new HelmRelease(lab, "helm3", "gpu"), "the adopted chart");
  const patience = { timeoutMs: 400_000, intervalMs: 2_000 };
  const pods = async (app: string) => (await lab.get("pods", "-n", "gpu", "-l", `app=${app}`)).items;
  const policy = () => lab.get("clusterpolicy", "cluster-policy");

  async function untilDriverOf({ tag }: OperatorRelease): Promise<void> {
    const isDone = async () => {
      const [driver] = await pods("nvidia-driver-daemonset");
      const { labels } = (await lab.get("node", "gpu")).metadata;
      const hasDriver = driver?.spec.containers[0].image.includes(DRIVERS[tag]);
      const isUpgraded = labels["nvidia.com/gpu-driver-upgrade-state"] === "upgrade-done";
      return hasDriver && isUpgraded && (await policy()).status?.state === "ready";
    };
    await waitFor(`the driver of ${tag}, and a ready ClusterPolicy`, isDone, patience);
  }

  /** How many driver pods there have been: the DaemonSet's events outlast them. */
  async function driverStarts(): Promise<number> {
    const selector = "--field-selector=involvedObject.name=nvidia-driver-daemonset,reason=SuccessfulCreate";
    return (await lab.get("events", "-n", "gpu", selector)).items.length;
  }

  /** The chart's other Deployments are not ready until the driver has changed. */
  async function expectOneRestart(to: OperatorRelease, change: () => Promise<unknown>): Promise<void> {
    const before = await driverStarts();
    await lab.failImage({ image: slowImage(to), reason: "ContainerCreating" });
    const hasRestarted = async () => (await driverStarts()) > before;
    const slow = waitFor("the driver to restart", hasRestarted, patience).finally(() => lab.healImage(slowImage(to)));
    await Promise.all([change(), slow]);
    await untilDriverOf(to);
    expect(await driverStarts()).toBe(before + 1);
    expect(await pods("gpu-operator")).toMatchObject([
      { status: { containerStatuses: [{ image: to.image, ready: true, restartCount: 0 }] } },
    ]);
    await deployer.expectHealthy();
  }

  test("goes up and back with no crash, and restarts the driver once each way, beside a slow Deployment", async () => {
    const labels = Object.entries(FEATURES).map(([name, value]) => [`feature.node.kubernetes.io/${name}`, value]);
    await lab.addNode("gpu", { labels: Object.fromEntries(labels) });
    const patch = JSON.stringify({ status: { nodeInfo: { containerRuntimeVersion: "containerd://1.7.0" } } });
    await lab.kubectl(["patch", "node", "gpu", "--subresource=status", `--patch=${patch}`]);
    await deployer.install(OLD.chart, ...values(OLD));
    await untilDriverOf(OLD);
    const { uid } = (await policy()).metadata;

    await expectOneRestart(NEW, () => deployer.upgrade(NEW.chart, ...values(NEW)));
    await expectOneRestart(OLD, () => deployer.rollback(1));
    expect((await policy()).metadata.uid).toBe(uid);
  }, 1_500_000);
});
