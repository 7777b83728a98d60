import { beforeAll, expect } from "@jest/globals";
import type { GadgetRelease } from "../../support/gadgets/chart.js";
import { useLab } from "../../support/lab.js";
import { describeWithPods } from "../../support/pod-network.js";
import { installPlugin } from "./deployers.js";
import { NEW, OLD, testGadgets } from "./gadgets.js";

describeWithPods("rolling back a running operator", [], () => {
  const lab = useLab({ podNetwork: true });
  beforeAll(() => installPlugin(lab));

  testGadgets(
    lab,
    "an old operator that has no /convert works on every object, and can be upgraded again",
    {
      usual: [
        ["the plugin", "helm4"],
        ["the adopted chart", "helm3"],
      ],
    },
    async (gadgets) => {
      await gadgets.install(OLD);
      await gadgets.upgrade(NEW);
      await gadgets.expectWorking(NEW);
      await gadgets.expectStoredAs("v2");

      await gadgets.deployer.rollback(1);
      await gadgets.expectWorking(OLD);
      await gadgets.expectStoredAs("v1");

      await gadgets.upgrade(NEW);
      await gadgets.expectWorking(NEW);
    },
  );

  testGadgets(
    lab,
    "with --wait, it works when the new pod never started",
    {
      usual: [
        ["the adopted chart", "helm3"],
        ["the plugin", "helm4"],
      ],
    },
    async (gadgets) => {
      const { charts, deployer } = gadgets;
      // Helm 4 waits for it at the kind's preferred version, which is the one that nothing converts to.
      const files = { "templates/own.yaml": charts.gadget("own", "v1", { size: 100 }) };
      const first: GadgetRelease = { ...OLD, webhook: "none" };
      await gadgets.install(first);
      gadgets.sizes.own = 100;
      await gadgets.upgrade({ ...first, files });

      await lab.failImage({ image: charts.image(2), reason: "ErrImagePull" });
      await expect(gadgets.upgrade({ ...NEW, files }, "--wait", "--timeout=25s")).rejects.toThrow();
      expect(await gadgets.images()).toContain(charts.image(2));
      await gadgets.expectReadable("v1");

      await deployer.rollback(2, "--wait", "--timeout=2m");
      expect(await deployer.release.status()).toBe("deployed");
      await gadgets.expectWorking(first);
    },
  );

  testGadgets(
    lab,
    "with an object that can't be stored back, it fails before the operator changes",
    { usual: [["the plugin", "helm3"]] },
    async (gadgets) => {
      const { id, charts, deployer } = gadgets;
      await gadgets.install(OLD);
      await gadgets.upgrade(NEW);
      const name = await gadgets.create("v2", { zones: 3 });

      await expect(deployer.rollback(1, "--timeout=2m")).rejects.toThrow(name);
      expect(await gadgets.images()).toEqual([charts.image(2)]);
      await gadgets.expectReadable("v2");

      const patch = '--patch={"spec":{"zones":null}}';
      await lab.kubectl(["patch", `gadgets.v2.${charts.group}`, name, "-n", id, "--type=merge", patch]);
      await deployer.rollback(1);
      await gadgets.expectWorking(OLD);
    },
  );

  testGadgets(
    lab,
    "a version that is served again has its conversion",
    { usual: [["the plugin", "helm3"]] },
    async (gadgets) => {
      const first: GadgetRelease = { number: 1, versions: ["v1", "v2"], webhook: "shipped" };
      const second: GadgetRelease = { number: 2, versions: ["v2"], webhook: "none" };
      await gadgets.install(first);
      await gadgets.upgrade(second);
      expect(await gadgets.served()).toEqual(["v2"]);
      await gadgets.expectWorking(second);

      await gadgets.deployer.rollback(1);
      expect(await gadgets.served()).toEqual(["v1", "v2"]);
      await gadgets.expectWorking(first);
      for (const { spec } of await gadgets.list("v2")) expect(Object.keys(spec)).toEqual(["replicas"]);
    },
  );
});
