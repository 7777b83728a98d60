import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { Api } from "../../../scripts/src/lab/api.js";
import { earlierChart, operatorChart } from "../../support/helm-charts.js";
import { HelmRelease, HELMS, outputOf } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();
const POLICIES = "gpupolicies.gpu.crdlift.dev";
const POOLS = "gpunodepools.gpu.crdlift.dev";
const mine = {
  apiVersion: "gpu.crdlift.dev/v1alpha1",
  kind: "GpuPolicy",
  metadata: { name: "mine" },
  spec: { image: "plugin:1", nodeSelector: { team: "research" } },
};

const uids = async (): Promise<string> =>
  (await lab.kubectl(["get", `crd/${POLICIES}`, "-o=jsonpath={.metadata.uid} "])).stdout +
  (await lab.kubectl(["get", POLICIES, "-o=jsonpath={.items[*].metadata.uid}"])).stdout;

/** Reads the user's policy, and looks for crashes in the namespace, until it is stopped. */
function watchFromOutside(namespace: string) {
  type Pods = { items: { status: { containerStatuses?: { restartCount: number; lastState: object }[] } }[] };
  const api = new Api(lab.server, lab.admin);
  const seen = { reads: 0, errors: [] as string[], crashes: [] as object[] };
  let watching = true;
  const done = (async () => {
    for (; watching; await sleep(50)) {
      await api.send<typeof mine>("GET", "/apis/gpu.crdlift.dev/v1alpha1/gpupolicies/mine").then(
        ({ spec }) => (spec.nodeSelector.team === "research" ? seen.reads++ : seen.errors.push("a changed spec")),
        (error: Error) => seen.errors.push(error.message),
      );
      const { items } = await api.send<Pods>("GET", `/api/v1/namespaces/${namespace}/pods`);
      const containers = items.flatMap(({ status }) => status.containerStatuses ?? []);
      seen.crashes.push(...containers.filter(({ lastState }) => "terminated" in lastState));
    }
    api.close();
  })();
  return () => {
    watching = false;
    return done.then(() => seen);
  };
}

beforeAll(() => lab.addNode("gpu", { labels: { "nvidia.com/gpu.present": "true", "nvidia.com/mig.capable": "true" } }));

describe.each(HELMS)("on %s", (helm) => {
  const release = new HelmRelease(lab, helm, "gpu", helm);

  afterEach(async () => {
    await release.helm(["uninstall", release.name, "--no-hooks", "--ignore-not-found"]);
    await lab.kubectl(["delete", "crd", POLICIES, POOLS, "--ignore-not-found"]);
  });

  test("one plain upgrade brings a new CRD, a resource of it, a new field and a new storage version", async () => {
    await release.install(earlierChart, "--wait");
    await lab.apply(mine);
    const before = await uids();

    const withoutHook = await release.failedUpgrade(operatorChart, "--wait", "--set=crdlift.enabled=false");
    expect(withoutHook).toContain('no matches for kind "GpuNodePool"');

    const stop = watchFromOutside(release.namespace);
    const upgraded = await release.upgrade(operatorChart, "--wait").finally(stop);
    const { reads, errors, crashes } = await stop();
    expect({ errors, crashes }).toEqual({ errors: [], crashes: [] });
    expect(reads).toBeGreaterThan(0);

    expect(await uids()).toBe(before);
    expect((await lab.get(POLICIES, `gpu.${helm}`)).spec.settings.migStrategy).toBe("none");
    expect((await lab.get(POOLS, `mig.gpu.${helm}`)).spec.settings.migStrategy).toBe("single");
    const stored = await lab.etcdGet("/registry/gpu.crdlift.dev/gpupolicies/");
    expect(stored.map(({ value }) => JSON.parse(value).apiVersion)).toEqual(Array(2).fill("gpu.crdlift.dev/v1"));
    expect((await lab.get("crd", POLICIES)).status.storedVersions).toEqual(["v1"]);
    expect(outputOf(upgraded)).toContain(POOLS);
  });

  test("a fresh install passes its test, keeps no permissions of the hook, and uninstalls", async () => {
    await release.install(operatorChart, "--wait");
    await lab.kubectl(["wait", `${POOLS}/mig.gpu.${helm}`, "--for=jsonpath={.status.readyNodes}=1", "--timeout=2m"]);
    await release.helm(["test", release.name]);
    const kinds = "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts";
    expect((await lab.get(kinds, "-A", "-l", "app.kubernetes.io/name=crdlift")).items).toEqual([]);

    await release.uninstall();
    expect((await lab.get(`${POLICIES},${POOLS}`)).items).toEqual([]);
  });
});
