import { X509Certificate } from "node:crypto";
import { beforeAll, expect } from "@jest/globals";
import type { GadgetRelease } from "../../support/gadgets/chart.js";
import { outputOf } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { describeWithPods } from "../../support/pod-network.js";
import { installPlugin } from "./deployers.js";
import { EVERY_SETTING, NEW, OLD, testGadgets, type Gadgets } from "./gadgets.js";

const only = (wanted: string) => EVERY_SETTING.filter(([way]) => way === wanted);

/** A subchart's workload that has nothing to do with Gadgets, but shares their operator's role, as in NVIDIA's chart. */
function workload(kind: string, name: string, image: string, more: object = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { serviceAccountName: "operator", containers: [{ name, image }] } };
  const spec = { selector: { matchLabels: labels }, template, ...more };
  const metadata = { name, labels: { "helm.sh/chart": `${name}-1.0.0` } };
  return { [`templates/${name}.yaml`]: { apiVersion: "apps/v1", kind, metadata, spec } };
}

describeWithPods("upgrading a running operator", [], () => {
  const lab = useLab({ podNetwork: true });
  beforeAll(() => installPlugin(lab));

  async function expectOnlyTheCaOf(gadgets: Gadgets, secret: string): Promise<void> {
    const { caBundle } = (await gadgets.crd()).spec.conversion.webhook.clientConfig;
    const { data } = await gadgets.deployer.release.get("secret", secret);
    expect(atob(caBundle).trim()).toBe(atob(data["ca.crt"]).trim());
    expect(new X509Certificate(atob(data["tls.crt"])).verify(new X509Certificate(atob(caBundle)).publicKey)).toBe(true);
  }

  testGadgets(
    lab,
    "an operator that is not ready until it has injected its CA finds a stanza",
    {
      usual: [
        ["the plugin", "helm3"],
        ["the adopted chart", "helm4"],
      ],
    },
    async (gadgets) => {
      await gadgets.install({ ...OLD, webhook: "none" });
      expect(outputOf(await gadgets.upgrade(NEW, "--wait", "--timeout=4m"))).not.toContain("migration-unfinished");
      await gadgets.expectWorking(NEW);
      await gadgets.expectStoredAs("v2");
    },
  );

  testGadgets(
    lab,
    "the new operator is never shown an unconverted object, so its typed update loses nothing",
    { usual: [["the plugin", "helm4"]] },
    async (gadgets) => {
      const next: GadgetRelease = { ...NEW, webhook: "shipped" };
      await gadgets.install({ ...OLD, webhook: "none" });
      await gadgets.upgradeSlowly(next, async () => {
        await gadgets.create("v1");
        await gadgets.expectReadable("v1");
        await expect(gadgets.list("v2")).rejects.toThrow();
      });
      await gadgets.expectWorking(next);
    },
  );

  testGadgets(
    lab,
    "a webhook that the operator sets stays on",
    { usual: [["the plugin", "helm3"]] },
    async (gadgets) => {
      const first: GadgetRelease = { number: 1, versions: ["v1", "v2"], webhook: "added" };
      await gadgets.install(first);
      await gadgets.upgradeSlowly({ ...first, number: 2 }, () => gadgets.expectReadable("v1", "v2"));
      expect((await gadgets.crd()).spec.conversion.strategy).toBe("Webhook");
      await lab.kubectl(["label", `gadgets.v2.${gadgets.charts.group}`, "--all", "-n", gadgets.id, "team=a"]);
      await gadgets.expectWorking({ ...first, number: 2 });
    },
  );

  testGadgets(
    lab,
    "objects can be read before and after a rollout that brings a new CA",
    { usual: [["the adopted chart", "helm3"]] },
    async (gadgets) => {
      const first: GadgetRelease = { number: 1, versions: ["v1", "v2"], webhook: "shipped" };
      await gadgets.install(first);
      await gadgets.upgradeSlowly({ ...first, number: 2 }, () => gadgets.expectReadable("v1", "v2"));
      await gadgets.expectWorking({ ...first, number: 2 });
      await expectOnlyTheCaOf(gadgets, "certificate-2");
    },
  );

  testGadgets(
    lab,
    "where each render has a new CA, the CRD gets the one that Helm applies",
    { usual: [["the plugin", "helm3"]], possible: only("the plugin") },
    async (gadgets) => {
      const first: GadgetRelease = { number: 1, versions: ["v1", "v2"], webhook: "generated" };
      await gadgets.install(first);
      const second = { ...first, number: 2 };
      const expectTrusted = async () => {
        const { caBundle } = (await gadgets.crd()).spec.conversion.webhook.clientConfig;
        const { data } = await gadgets.deployer.release.get("secret", "certificate");
        expect(atob(caBundle)).toContain(atob(data["ca.crt"]).trim());
        await gadgets.expectReadable("v1", "v2");
      };
      await gadgets.upgradeSlowly(second, expectTrusted);
      await expectOnlyTheCaOf(gadgets, "certificate");
      await gadgets.expectWorking(second);

      // This time the pod stays, and only its Secret changes.
      await gadgets.upgrade(second);
      await expectOnlyTheCaOf(gadgets, "certificate");
      await gadgets.expectWorking(second);
    },
  );

  testGadgets(
    lab,
    "a carried resource waits for its operator, and not for another Deployment of the chart",
    { usual: [["the adopted chart", "helm3"]], possible: only("the adopted chart") },
    async (gadgets) => {
      const { id, charts, deployer } = gadgets;
      const release = (number: number): GadgetRelease => {
        const own = { "templates/own.yaml": charts.gadget("own", "v1", { size: number }) };
        const files = { ...own, ...workload("Deployment", "dashboard", `${id}/dashboard:${number}`) };
        return { number, versions: ["v1"], webhook: "none", files };
      };
      const own = () => deployer.release.get(charts.crd, "own");
      gadgets.sizes.own = 1;
      await gadgets.install(release(1));

      const image = `${id}/dashboard:2`;
      await lab.failImage({ image, reason: "ContainerCreating" });
      const applied = waitFor("the carried resource", async () => (await own()).spec.size === 2, {
        timeoutMs: 240_000,
        intervalMs: 1_000,
      }).finally(() => lab.healImage(image));
      const notYet = async () => {
        await waitFor("the hook", async () => (await lab.get("jobs", "-n", id)).items.some((job) => job.status.active));
        expect((await own()).spec.size).toBe(1);
      };
      await Promise.all([gadgets.upgradeSlowly(release(2), notYet), applied]);
      gadgets.sizes.own = 2;
      await gadgets.expectWorking(release(2));
    },
  );

  testGadgets(
    lab,
    "a version stays served while the release's DaemonSet has old pods",
    { usual: [["the plugin", "helm4"]] },
    async (gadgets) => {
      const release = (number: number, unserved?: "v1"): GadgetRelease => {
        const files = workload("DaemonSet", "agent", `agent:${number}`, { updateStrategy: { type: "OnDelete" } });
        return { ...NEW, number, unserved, files };
      };
      await gadgets.install(release(1));
      await gadgets.upgrade(release(2, "v1"));
      expect(await gadgets.served()).toEqual(["v1", "v2"]);
      await gadgets.expectWorking(release(2));

      // A hook can't see who else uses the version, so there it stays in any case.
      if (gadgets.deployer.way !== "the plugin") return;
      await lab.kubectl(["delete", "pods", "-n", gadgets.id, "-l", "app=agent"]);
      await lab.kubectl([
        "wait",
        "daemonset/agent",
        "-n",
        gadgets.id,
        "--for=jsonpath={.status.updatedNumberScheduled}=1",
      ]);
      await gadgets.upgrade(release(2, "v1"));
      expect(await gadgets.served()).toEqual(["v2"]);
    },
  );
});
