import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { isFull } from "../../support/full.js";
import { operatorTemplate, Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, render } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { applyStages, injected } from "../../support/stages.js";

const lab = useLab();
const slowly = isFull ? test.concurrent : test.skip;

const chartOf = (widgets: Widgets, fields = ["size"], files: object = {}) =>
  writeChart({
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(fields),
      "crdlift/resources/own.yaml": widgets.object("own", { size: "1" }),
      ...files,
    },
  });

/** Each Job's end and log, by name, once all have ended. */
async function ended(namespace: string): Promise<Record<string, { end: string; log: string }>> {
  const endOf = ({ status }) => status.conditions?.find(({ type }) => ["Complete", "Failed"].includes(type))?.type;
  const jobs = await waitFor(
    "the Jobs",
    async () => {
      const { items } = await lab.get("jobs", "-n", namespace);
      return items.every(endOf) && items;
    },
    { intervalMs: 1_000 },
  );
  const result = {};
  for (const job of jobs) {
    const { stdout } = await lab.kubectl(["logs", `job/${job.metadata.name}`, "-n", namespace]);
    result[job.metadata.name.replace(/.*-crdlift-|-[\da-f]{8}$/g, "")] = { end: endOf(job), log: stdout };
  }
  return result;
}

const stream = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join("\n");

test.concurrent("hooks applied as manifests do nothing outside their event, and post waits for pre", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm3", "applied"), new Widgets("applied")];
  await release.install(chartOf(widgets));
  const { uid } = (await release.get(widgets.name, "own")).metadata;
  const objects = await render(chartOf(widgets, ["size", "colour"]), ["--namespace=applied"], "helm3", "applied");
  const pre = objects.find(({ metadata }) => metadata.name === "applied-crdlift-pre");
  pre.spec.suspend = true;
  await lab.kubectl(["apply", "-f", "-"], { input: stream(objects) });
  const postLog = () => lab.kubectl(["logs", "job/applied-crdlift-post", "-n", "applied"], { allowFailure: true });
  await waitFor("post to wait", async () => (await postLog()).stdout.includes("waiting for the Job"), {
    intervalMs: 1_000,
  });
  expect(JSON.stringify((await lab.get("crd", widgets.name)).spec)).not.toContain("colour");

  await lab.kubectl(["patch", "job", pre.metadata.name, "-n", "applied", '-p={"spec":{"suspend":false}}']);
  const idle = { end: "Complete", log: expect.stringContaining("outside-event") };
  expect(await ended("applied")).toMatchObject({
    pre: { end: "Complete" },
    post: { end: "Complete" },
    "pre-rollback": idle,
    "post-rollback": idle,
    uninstall: idle,
  });
  expect((await release.get(widgets.name, "own")).metadata.uid).toBe(uid);
  expect(JSON.stringify((await lab.get("crd", widgets.name)).spec)).toContain("colour");
});

slowly("with no revision in sight, the uninstall Job runs only if a Helm created it", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm3", "unseen"), new Widgets("unseen")];
  const chart = chartOf(widgets);
  await release.install(chart);
  await lab.kubectl(["delete", "secrets", "-n", "unseen", "-l", "owner=helm"]);
  const objects = await render(chart, ["--namespace=unseen"], "helm3", "unseen");
  const input = stream(objects.filter(({ metadata }) => metadata.annotations?.["helm.sh/hook"] === "pre-delete"));
  const leftAfter = async (manager: string) => {
    await lab.kubectl(["create", `--field-manager=${manager}`, "-f", "-"], { input });
    expect((await ended("unseen")).uninstall.end).toBe("Complete");
    await lab.kubectl(["delete", "-f", "-"], { input });
    return (await lab.get(widgets.name, "-n", release.namespace)).items.length;
  };
  expect([await leftAfter("some-deployer"), await leftAfter("helm-controller")]).toEqual([1, 0]);
});

slowly("a rollback ends though its pod waits 70 s for a node", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm3", "slow"), new Widgets("slow")];
  const flags = ["--set=crdlift.timeout=15s", "--set=crdlift.nodeSelector.pool=slow"];
  await lab.addNode("slow", { labels: { pool: "slow" } });
  await lab.kubectl(["cordon", "slow"]);
  await release.install(chartOf(widgets), ...flags, "--no-hooks");
  await release.upgrade(chartOf(widgets), "--no-hooks");
  const rollback = release.rollback(1);
  for (const [phase, seconds] of [
    ["pre", 0],
    ["post", 70],
  ] as const) {
    const pods = () => lab.get("pods", "-n", "slow", "-l", `app.kubernetes.io/component=${phase}-rollback`);
    await waitFor("a pod", async () => (await pods()).items[0]);
    await sleep(seconds * 1_000);
    expect((await pods()).items[0].spec.nodeName).toBeUndefined();
    await lab.kubectl(["uncordon", "slow"]);
    await waitFor("a node", async () => (await pods()).items[0].spec.nodeName);
    await lab.kubectl(["cordon", "slow"]);
  }
  await rollback;
  expect(await release.status()).toBe("deployed");
  expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "1" });
});

test.concurrent("a release in ConfigMaps uninstalls under a quota of no Secrets, and leaves no code", async () => {
  const widgets = new Widgets("quota");
  const helm = (...args: string[]) =>
    runHelm("helm4", lab, [...args, "-n", "quota"], { env: { HELM_DRIVER: "configmap" } });
  const crdlift = {
    backupDir: "/backups",
    extraVolumes: [{ name: "backups", emptyDir: {} }],
    extraVolumeMounts: [{ name: "backups", mountPath: "/backups" }],
  };
  await helm("install", "quota", chartOf(widgets, ["size"], { "values.yaml": { crdlift } }), "--create-namespace");
  await lab.kubectl(["create", "quota", "none", "-n", "quota", "--hard=secrets=0"]);
  await lab.kubectl(["wait", "quota/none", "-n", "quota", "--for=jsonpath={.status.used}", "--timeout=2m"]);
  await helm("uninstall", "quota");
  expect((await lab.get(widgets.name, "-A")).items).toEqual([]);
  expect((await lab.get("configmaps", "-n", "quota", "-l", "app.kubernetes.io/name=crdlift")).items).toEqual([]);
});

slowly("inject's output converges under kubectl apply: again, forward, and back", async () => {
  const [widgets, namespace] = [new Widgets("injected"), "injected"];
  await lab.kubectl(["create", "namespace", namespace]);
  const apply = async (spec: object) => {
    const operator = operatorTemplate(`operator:${Object.keys(spec).length}`).replace("{{ .Release.Name }}", "other");
    const input = `${operator}---\n${stream([widgets.crd(Object.keys(spec)), widgets.object("own", spec)])}`;
    await applyStages(lab, await injected(input, namespace), namespace);
    const own = await lab.get(widgets.name, "own", "-n", namespace);
    expect(own.spec).toEqual(spec);
    return own.metadata.uid;
  };
  const first = { size: "{{ not a template }} <no value>" };
  const uids = [await apply(first), await apply(first), await apply({ size: "2", colour: "red" }), await apply(first)];
  expect(new Set(uids).size).toBe(1);
});
