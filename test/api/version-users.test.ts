import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "@jest/globals";
import { waitFor } from "../support/lab.js";
import { useWidgets, type Widgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();

/** `pre` has run for a release that drops v1alpha1. */
async function dropping(w: Widgets) {
  await w.ship(w.crd({ versions: ["v1alpha1"] }));
  const widget = await w.put("a", { size: 1 }, { version: "v1alpha1" });
  await w.ship(w.crd(), { phase: "pre" });
  const post = async (shipment = {}) => {
    const outcome = await w.ship(w.crd(), { phase: "post", ...shipment });
    expect([await w.storedIn(), (await w.live()).status.storedVersions]).toEqual([["v1"], ["v1"]]);
    return {
      served: await w.served(),
      said: outcome
        .found("version-in-use")
        .map(({ message }) => message)
        .join(),
    };
  };
  return { widget, post };
}

const kept = (why: string) => ({ served: ["v1", "v1alpha1"], said: expect.stringContaining(why) });
const GONE = { served: ["v1"], said: "" };

scenario("a version stays served while a controller writes through it", async (w) => {
  const { post } = await dropping(w);
  let isRunning = true;
  const controller = (async () => {
    for (let size = 2; isRunning; await sleep(1_000))
      await w.patch("a", { spec: { size: size++ } }, { version: "v1alpha1", manager: "controller" });
  })();
  expect(await post()).toEqual(kept("controller has written"));
  expect((await w.ship(w.crd(), { flags: ["--settle=20s"] })).writes).toEqual([]);
  isRunning = false;
  await controller;
  expect(await post()).toEqual(GONE);
});

/** From the server's cache, as an informer's is. With no resourceVersion, the lab's etcd has a watch time out unopened. */
const watch = (w: Widgets, version: string) => w.api.watch(w.path(undefined, version), { resourceVersion: "0" });

/** Once it is watching, returns the function that stops it. */
async function watching(w: Widgets, version: string) {
  let [isRunning, hasBegun] = [true, false];
  const watchOnce = async () => {
    for await (const { type } of watch(w, version)) {
      hasBegun = true;
      if (type === "DELETED") break;
    }
  };
  const watcher = (async () => {
    while (isRunning) await watchOnce().catch(() => sleep(100, undefined, { ref: false }));
  })();
  await waitFor(`a watch on ${version}`, async () => hasBegun);
  return async () => {
    isRunning = false;
    await w.put("b", {});
    await w.remove("b");
    await watcher;
  };
}

scenario("a version stays served while a client has a watch open on it, or is about to open it again", async (w) => {
  const { post } = await dropping(w);
  const stopCollector = await watching(w, "v1");
  const stop = await watching(w, "v1alpha1");
  expect(await post()).toEqual(kept("watch open"));

  await stop();
  const afterBackOff = sleep(4_000).then(() => watching(w, "v1alpha1"));
  expect(await post()).toEqual(kept("watch open"));

  const stopAgain = await afterBackOff;
  await stopAgain();
  await stopCollector();
  expect((await w.ship(w.crd(), { command: "plan", exits: null })).found("version-in-use")).toEqual([]);
  expect(await post()).toEqual(GONE);
});

scenario("a version stays served while an ownerReference names it, even if it is retired", async (w) => {
  const { widget, post } = await dropping(w);
  const ownerReferences = [{ apiVersion: widget.apiVersion, kind: "Widget", name: "a", uid: widget.metadata.uid }];
  const path = `/api/v1/namespaces/${w.namespace}/configmaps/child`;
  await w.api.apply(path, { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "child", ownerReferences } });
  expect(await post({ flags: [`--retired=${w.name}/v1alpha1`] })).toEqual(kept(`configmaps ${w.namespace}/child`));
  await w.api.request({ method: "DELETE", path });
  expect(await post()).toEqual(GONE);
});

const labels = { "app.kubernetes.io/instance": "main" };
const template = { metadata: { labels }, spec: { containers: [{ name: "agent", image: "agent" }] } };

async function workload(w: Widgets, kind: string, spec = {}) {
  const path = `/apis/apps/v1/namespaces/${w.namespace}/${kind.toLowerCase()}s/agent`;
  const metadata = { name: "agent", labels };
  await w.api.apply(path, {
    apiVersion: "apps/v1",
    kind,
    metadata,
    spec: { selector: { matchLabels: labels }, template, ...spec },
  });
  return (status: object) => w.api.mergePatch(`${path}/status`, { status: { observedGeneration: 1, ...status } });
}

scenario("a version stays served while a pod of the release's DaemonSet is old", async (w) => {
  const { post } = await dropping(w);
  const setStatus = await workload(w, "DaemonSet");
  await setStatus({ desiredNumberScheduled: 50, currentNumberScheduled: 50, updatedNumberScheduled: 49 });
  expect(await post()).toEqual(kept("1 of the 50 pods"));
  await setStatus({ updatedNumberScheduled: 50 });
  expect(await post()).toEqual(GONE);
});

scenario("nothing is taken away while a StatefulSet leaves its old pods to its owner", async (w) => {
  const { post } = await dropping(w);
  const setStatus = await workload(w, "StatefulSet", { updateStrategy: { type: "OnDelete" } });
  await setStatus({ replicas: 1, readyReplicas: 1, availableReplicas: 1 });
  expect((await w.ship(w.crd(), { phase: "post" })).found("rollout-held")).toHaveLength(1);
  expect([await w.served(), await w.storedIn()]).toEqual([["v1", "v1alpha1"], ["v1alpha1"]]);
  await setStatus({ updatedReplicas: 1 });
  expect(await post()).toEqual(GONE);
});

scenario("post waits for a Deployment's old pod that is still terminating", async (w) => {
  await dropping(w);
  await (
    await workload(w, "Deployment")
  )({ replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 });
  const core = `/api/v1/namespaces/${w.namespace}`;
  await w.api.request({ method: "POST", path: `${core}/serviceaccounts`, body: { metadata: { name: "default" } } });
  const spec = { ...template.spec, nodeName: "node", terminationGracePeriodSeconds: 600 };
  await w.api.request({
    method: "POST",
    path: `${core}/pods`,
    body: { metadata: { name: "agent-old", labels }, spec },
  });
  await w.api.request({ method: "DELETE", path: `${core}/pods/agent-old` });
  let looks = 0;
  let storedMeanwhile;
  const intercept = async ({ url }) => {
    if (!url.startsWith(`${core}/pods?`) || ++looks !== 5) return;
    storedMeanwhile = await w.storedIn();
    await w.api.request({ method: "DELETE", path: `${core}/pods/agent-old`, body: { gracePeriodSeconds: 0 } });
  };
  const { stderr, found } = await w.ship(w.crd(), { phase: "post", intercept });
  expect(stderr).toContain("still has the pod agent-old");
  expect([storedMeanwhile, await w.storedIn(), await w.served()]).toEqual([["v1alpha1"], ["v1"], ["v1"]]);
  expect([(await w.live()).status.storedVersions, found("version-in-use")]).toEqual([["v1"], []]);
});

scenario("where crdlift can't look, a version stays served until it is retired, or its CRD is empty", async (w) => {
  const apiGroups = ["", "apps", "batch", "coordination.k8s.io", "apiextensions.k8s.io", w.group];
  const kubeconfig = await lab.kubeconfigWith(w.namespace, "hook", [{ apiGroups, resources: ["*"], verbs: ["*"] }]);
  const { post } = await dropping(w);
  expect(await post({ kubeconfig })).toEqual(kept("may be in use"));
  expect(await post({ kubeconfig, flags: [`--retired=${w.name}/v1alpha1`] })).toEqual(GONE);

  await w.remove("a");
  await w.ship(w.crd({ versions: ["v2"] }), { kubeconfig });
  expect(await w.served()).toEqual(["v2"]);
});

scenario("a watch that has ended doesn't hide that crdlift can't look, or keep an empty CRD's version", async (w) => {
  const apiGroups = ["", "apps", "batch", "coordination.k8s.io", "apiextensions.k8s.io", w.group];
  const kubeconfig = await lab.kubeconfigWith(w.namespace, "hook", [
    { apiGroups, resources: ["*"], verbs: ["*"] },
    { nonResourceURLs: ["/metrics"], verbs: ["get"] },
  ]);
  const { post } = await dropping(w);
  const stop = await watching(w, "v1alpha1");
  await stop();
  expect(await post({ kubeconfig })).toEqual(kept("can't look for ownerReferences"));
  expect(await post({ kubeconfig })).toEqual(kept("can't look for ownerReferences"));

  await w.remove("a");
  await w.ship(w.crd(), { kubeconfig });
  expect(await w.served()).toEqual(["v1"]);
});
