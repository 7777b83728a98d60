import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { Templated } from "../chart/templated-chart.js";
import { Application, useArgoCd } from "../../support/argocd.js";
import { isFull } from "../../support/full.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, useLab, waitFor } from "../../support/lab.js";

const example = (path: string) => readFileSync(join(repositoryRoot, "examples/argocd", path), "utf8");

test("the sidecar is the same in both examples", () => {
  const { configs, repoServer } = parse(example("plugin/argo-helm-values.yaml"));
  expect(configs.cmp.plugins.crdlift).toEqual(parse(example("plugin/plugin.yaml")).spec);
  const [container] = parse(example("plugin/sidecar.yaml").replace("subPath: plugin", "subPath: crdlift")).spec.template
    .spec.containers;
  expect(repoServer.extraContainers).toEqual([container]);
});

(isFull ? describe : describe.skip)("an ApplicationSet on an upstream repository", () => {
  const [lab, far] = [useLab(), useLab()];
  const served = scratchFolder();
  const repository = createServer(({ url = "" }, response) => response.end(readFileSync(join(served, basename(url)))));
  const port = () => (repository.address() as AddressInfo).port;
  const upstream = new Templated("fleet");
  const { stores, probes } = upstream;

  beforeAll(async () => {
    await once(repository.listen(0, "127.0.0.1"), "listening");
    for (const release of [1, 2] as const)
      await runHelm("helm3", lab, ["package", upstream.chart(release), "--destination", served]);
    await runHelm("helm3", lab, ["repo", "index", served]);
  });
  afterAll(() => repository.close().closeAllConnections());
  useArgoCd(lab, () => ({ clusters: { far }, ports: [port()], plugin: example("plugin/plugin.yaml") }));

  /** Applies the example, pointed at this repository, and gives each Application's status once its sync has ended. */
  async function rollOut(targetRevision: string) {
    const set = parse(example("applicationset.yaml"));
    const { source, syncPolicy } = set.spec.template.spec;
    Object.assign(source, { repoURL: `http://127.0.0.1:${port()}`, chart: "templated", targetRevision });
    source.plugin.parameters.push({ name: "set", map: { own: "true" } }, { name: "crdlift", string: "settle: 1s" });
    syncPolicy.retry = { limit: 0 };
    await lab.apply(set, "argocd");
    await waitFor(
      "two Applications",
      async () => (await lab.get("applications.argoproj.io", "-A")).items.length === 2,
      { intervalMs: 1_000 },
    );
    const apps = ["lab", "far"].map((name) => new Application(lab, `cert-manager-${name}`));
    return Promise.all(
      apps.map((app) =>
        app.until("the end of the sync", ({ operationState: state, sync, health }, operation) => {
          const isSettled = state?.phase !== "Succeeded" || (sync.status === "Synced" && health.status === "Healthy");
          return !operation && state?.finishedAt && state.syncResult?.revision === targetRevision && isSettled;
        }),
      ),
    );
  }

  test("one bump brings a templated CRD, a kind and a field to one cluster, and is refused on the other", async () => {
    await lab.kubectl(["label", "secrets", "lab", "far", "-n", "argocd", "cert-manager=true"]);
    expect((await rollOut("1.0.0")).map(({ operationState }) => operationState.phase)).toEqual([
      "Succeeded",
      "Succeeded",
    ]);
    await lab.apply(stores.object("mine", { region: "south", legacy: "yes" }));
    await far.apply(stores.object("mine", { region: "far too far" }));
    const { uid } = (await lab.get(stores.name, "own", "-n", "cert-manager")).metadata;
    const before = await far.get("crd", stores.name);

    const [near, refused] = await rollOut("2.0.0");
    expect(near).toMatchObject({
      sync: { status: "Synced" },
      health: { status: "Healthy" },
      operationState: { phase: "Succeeded" },
    });
    expect(await lab.get(stores.name, "own", "-n", "cert-manager")).toMatchObject({
      metadata: { uid },
      spec: { tier: "gold" },
    });
    expect((await lab.get(probes.name, "own", "-n", "cert-manager")).spec).toEqual({ path: "/" });
    expect((await lab.get(stores.name, "mine")).spec).toEqual({ region: "south", legacy: "yes" });
    expect(await lab.servedVersions(upstream.routes.name)).toEqual(["v1"]);

    expect(refused.operationState.phase).toBe("Failed");
    const { message } = refused.operationState.syncResult.resources.find(({ kind }) => kind === "Pod");
    expect(message).toMatch(/default\/mine.*object-invalid/);
    expect(await far.get("crd", stores.name)).toEqual(before);
  });
});
