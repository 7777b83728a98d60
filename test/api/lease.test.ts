import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "@jest/globals";
import { Cluster } from "../../hooks/src/cluster/cluster.js";
import { fromKubeconfig } from "../../hooks/src/cluster/kubeconfig.js";
import { LeaseClient } from "../../hooks/src/cluster/lease.js";
import { Election } from "../../operator/src/election.js";
import { operatorChart } from "../support/helm-charts.js";
import { render } from "../support/helm.js";
import { useWidgets, type Widgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();
const clientOf = ({ api, namespace }: Widgets, identity: string) =>
  new LeaseClient(api, { namespace, name: "lease" }, { identity, durationSeconds: 2 });

scenario("one claimant wins, and another takes over only once the Lease has gone unrenewed", async (w) => {
  const [first, second] = [clientOf(w, "first"), clientOf(w, "second")];
  const held = await first.claim(undefined);
  expect(await second.claim(undefined)).toBeUndefined();
  expect(second.isClaimable(await second.read())).toBe(false);
  await second.release("delete");
  await sleep(2_100);
  const unrenewed = await second.read();
  expect(second.isClaimable(unrenewed)).toBe(true);
  expect((await second.claim(unrenewed)).spec.holderIdentity).toBe("second");
  expect(await first.claim(held)).toBeUndefined();
  await second.release("delete");
  expect(await first.read()).toBeUndefined();
});

scenario("a free lock takes one request, and is deleted afterwards", async (w) => {
  const { requests } = await w.ship(w.crd());
  const methods = requests.filter(({ url }) => url.includes("/leases")).map(({ method }) => method);
  // Renewals come by the clock.
  expect(methods.filter((method) => method !== "PUT")).toEqual(["POST", "GET", "DELETE"]);
});

scenario("with the chart's Role, the operator leads, and hands over when it resigns", async (w) => {
  const objects = await render(operatorChart, [`--namespace=${w.namespace}`], "helm3", "gpu");
  const items = objects.filter(({ kind, metadata }) => /^Role/.test(kind) && metadata.name === "gpu-operator");
  await lab.apply({ apiVersion: "v1", kind: "List", items }, w.namespace);
  const cluster = new Cluster(fromKubeconfig([await lab.kubeconfigFor(w.namespace, "gpu-operator")], undefined));
  const [leader, standby] = [1, 2].map(() => new Election(cluster, { namespace: w.namespace, name: "gpu-operator" }));
  const holder = async () => (await lab.get("lease", "gpu-operator", "-n", w.namespace)).spec.holderIdentity;
  await leader.win();
  const first = await holder();
  const won = standby.win();
  expect(await Promise.race([won, sleep(3_000, "waiting")])).toBe("waiting");
  await leader.resign();
  await won;
  expect([first, undefined]).not.toContain(await holder());
  cluster.close();
});
