import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect } from "@jest/globals";
import { parseAllDocuments, stringify } from "yaml";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { slowTest } from "../../support/full.js";
import { hookTemplate, scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { adoptedChart, HelmRelease, outputOf, slowTestOnHelm, testOnHelm } from "../../support/helm.js";
import { repositoryRoot, run, toolPath, useLab, waitFor } from "../../support/lab.js";
import { Templated } from "./templated-chart.js";

const lab = useLab();
const PLUGIN = join(repositoryRoot, "plugin");
const ON = "--set=crds.enabled=true";

/** A post-renderer that renames a field: a program for Helm 3, and a plugin for Helm 4. */
const renamer = scratchFolder();
writeFileSync(join(renamer, "rename"), `#!/bin/sh\nexec sed "s/path:/$1:/"\n`);
chmodSync(join(renamer, "rename"), 0o755);
const runtimeConfig = { platformCommand: [{ command: join(renamer, "rename") }] };
const manifest = {
  apiVersion: "v1",
  type: "postrenderer/v1",
  name: "rename",
  version: "1.0.0",
  runtime: "subprocess",
  runtimeConfig,
};
writeFileSync(join(renamer, "plugin.yaml"), stringify(manifest));

/** Helm 3 loads no plugin from a folder that holds one of Helm 4's. */
const pluginsOf = (version: string) => ({ HELM_DATA_HOME: join(lab.dir, `plugins-${version}`) });

beforeAll(async () => {
  for (const [version, folder] of [
    ["helm3", PLUGIN],
    ["helm4", PLUGIN],
    ["helm4", renamer],
  ] as const) {
    await runHelm(version, lab, ["plugin", "install", folder], { env: pluginsOf(version) });
  }
  await lab.failImage({ image: "broken:1" });
});

const plugin = ({ version, name, namespace }: HelmRelease, verb: string, ...args: string[]) =>
  runHelm(version, lab, ["crdlift", verb, name, ...args, "-n", namespace, "--crdlift-settle=1s"], {
    env: pluginsOf(version),
    allowFailure: true,
  });

async function succeeds(result: ReturnType<typeof plugin>): Promise<string> {
  const output = outputOf(await result);
  if ((await result).code !== 0) throw new Error(output);
  return output;
}

/** Release 1 by plain Helm, with a user's object of each kind. */
async function installPlain(release: HelmRelease) {
  const upstream = new Templated(release.name);
  const { stores, pools, routes } = upstream;
  await release.install(upstream.chart(1), ON);
  const kinds = [stores, pools, routes].map(({ name }) => name).join();
  await waitFor("the kinds", async () => (await lab.kubectl(["get", kinds], { allowFailure: true })).code === 0);
  await release.upgrade(upstream.chart(1), ON, "--set=own=true");
  await lab.apply(stores.object("mine", { region: "south", legacy: "yes" }), release.namespace);
  await lab.apply(pools.object("mine", { size: "3" }, "v1beta1"), release.namespace);
  await lab.apply(routes.object("mine", { path: "/" }), release.namespace);
  const state = async () => {
    const objects = await lab.get(kinds, "-n", release.namespace);
    const crds = await lab.get("crd", stores.name, pools.name, routes.name);
    return [...crds.items, ...objects.items].map(({ metadata, spec }) => [
      metadata.uid,
      metadata.name === "mine" && spec,
    ]);
  };
  const before = await state();
  const expectNothingLost = async () => expect(await state()).toEqual(before);
  const expectFirst = async () => {
    await expectNothingLost();
    expect(await release.status()).toBe("deployed");
    expect(await lab.servedVersions(pools.name)).toContain("v1beta1");
    expect((await release.get(stores.name, "own")).spec).toEqual({ region: "north" });
    expect((await release.get("deployment", "operator")).spec.template.spec.containers[0].image).toBe("operator:1");
  };
  return { upstream, expectNothingLost, expectFirst };
}

const manifestOf = async (release: HelmRelease, ...flags: string[]) =>
  (await release.helm(["get", "manifest", release.name, ...flags])).stdout;

testOnHelm(
  lab,
  "the plugin takes templated CRDs out of the manifest, and rolls back to a revision that has them",
  async (release) => {
    const { upstream, expectNothingLost, expectFirst } = await installPlain(release);
    const stored = await manifestOf(release);
    const renderer = release.version === "helm3" ? join(renamer, "rename") : "rename";
    await succeeds(
      plugin(
        release,
        "upgrade",
        upstream.chart(2),
        "--reuse-values",
        `--post-renderer=${renderer}`,
        "--post-renderer-args=route",
      ),
    );
    await expectNothingLost();
    expect(await manifestOf(release)).not.toContain("CustomResourceDefinition");
    expect((await release.get(upstream.stores.name, "own")).spec).toEqual({ region: "north", tier: "gold" });
    expect((await release.get(upstream.probes.name, "own")).spec).toEqual({ route: "/" });
    expect((await lab.get("crd", upstream.pools.name)).status.storedVersions).toEqual(["v1"]);

    await succeeds(plugin(release, "rollback"));
    await expectFirst();
    // The revision has lost its CRDs, and gained the barrier against a plain rollback.
    const objects = (manifest: string) => parseAllDocuments(manifest).map((document) => document.toJS());
    expect(objects(await manifestOf(release, "--revision=2")).slice(1)).toEqual(
      objects(stored).filter(({ kind }) => kind !== "CustomResourceDefinition"),
    );
  },
);

slowTestOnHelm(lab, "after the plugin, it rolls forward again, and a plain upgrade still works", async (release) => {
  const { upstream, expectNothingLost } = await installPlain(release);
  await succeeds(plugin(release, "upgrade", upstream.chart(2)));
  await succeeds(plugin(release, "rollback", "2"));
  await succeeds(plugin(release, "rollback", "3"));
  await expectNothingLost();
  expect((await release.get(upstream.stores.name, "own")).spec.tier).toBe("gold");

  const next = upstream.chart(2, { "files/all.yaml": upstream.probes.crd(["path", "port"]) });
  await release.upgrade(next, "--reuse-values", ...(release.version === "helm4" ? ["--force-conflicts"] : []));
  expect(await manifestOf(release)).toContain("CustomResourceDefinition");
  expect((await release.get(upstream.stores.name, "mine")).spec.region).toBe("south");
  expect(JSON.stringify((await lab.get("crd", upstream.probes.name)).spec)).toContain('"port"');
});

testOnHelm(lab, "an invalid object stops the plugin by name, and CRDs that are turned off stay", async (release) => {
  const { upstream, expectNothingLost } = await installPlain(release);
  await lab.apply(upstream.stores.object("far", { region: "far too far" }));
  const before = await lab.get("crd", upstream.stores.name, upstream.routes.name);
  const refused = await plugin(release, "upgrade", upstream.chart(2));
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/default\/far.*object-invalid/) });
  expect(await lab.get("crd", upstream.stores.name, upstream.routes.name)).toEqual(before);

  await succeeds(plugin(release, "upgrade", upstream.chart(1), "--set=own=true,pools.enabled=false"));
  expect(await manifestOf(release)).not.toContain("CustomResourceDefinition");
  await expectNothingLost();
});

slowTestOnHelm(lab, "a first run of the plugin that fails under --atomic goes back", async (release) => {
  const { upstream, expectFirst } = await installPlain(release);
  const chart = upstream.chart(2, { "templates/hook.yaml": hookTemplate("post-upgrade", 0, "broken:1") });
  expect((await plugin(release, "upgrade", chart, release.atomic)).code).toBe(1);
  expect((await release.helm(["history", release.name])).stdout).toContain("Rollback to 2");
  await expectFirst();
});

slowTestOnHelm(
  lab,
  "the plugin installs a chart of nothing but CRDs, and deletes only one that is retired",
  async (release, widgets) => {
    const [gadgets, gizmos] = ["Gadget", "Gizmo"].map((kind) => new Widgets(widgets.id, kind));
    const chart = (...kinds: Widgets[]) =>
      writeChart({
        crdlift: false,
        files: Object.fromEntries(kinds.map((kind) => [`templates/${kind.kind}.yaml`, kind.crd(["a"])])),
      });
    await succeeds(plugin(release, "upgrade", chart(widgets, gadgets, gizmos), "--install", "--create-namespace"));
    await succeeds(plugin(release, "upgrade", chart(widgets), `--crdlift-retired=${gizmos.name}`));
    expect(await lab.servedVersions(gadgets.name)).toEqual(["v1"]);
    await expect(lab.get("crd", gizmos.name)).rejects.toThrow("NotFound");
  },
);

slowTest("on Helm 3, a CRD that is a hook is named, and stops the plugin unless allowed", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm3", "hooked"), new Widgets("hooked")];
  const crd = {
    ...widgets.crd(["a"]),
    metadata: { name: widgets.name, annotations: { "helm.sh/hook": "pre-install" } },
  };
  const args = [
    writeChart({ crdlift: false, files: { "templates/crd.yaml": crd } }),
    "--install",
    "--create-namespace",
  ];
  expect(await plugin(release, "upgrade", ...args)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(widgets.name),
  });
  await succeeds(plugin(release, "upgrade", ...args, "--crdlift-allow=crd-unprotected"));
});

testOnHelm(
  lab,
  "a release switches to the adopted chart, which saves a dropped CRD, and rolls back",
  async (release) => {
    const { upstream, expectNothingLost, expectFirst } = await installPlain(release);
    const adopted = await adoptedChart(upstream.chart(2));
    const refusal = await release.failedUpgrade(adopted, ON, "--set=own=true");
    expect(refusal).toContain(`kubectl annotate crd ${upstream.routes.name} helm.sh/resource-policy=keep`);
    await lab.kubectl(["annotate", "crd", upstream.routes.name, "helm.sh/resource-policy=keep"]);
    expect(outputOf(await release.upgrade(adopted, ON, "--set=own=true"))).not.toContain("TEST SUITE: " + release.name);
    await expectNothingLost();
    expect((await release.get(upstream.stores.name, "own")).spec).toEqual({ region: "north", tier: "gold" });

    await succeeds(plugin(release, "rollback", "2"));
    await expectFirst();
  },
);

slowTestOnHelm(
  lab,
  "an adopted chart whose values turn every CRD off keeps Helm from deleting them",
  async (release) => {
    const { upstream, expectNothingLost } = await installPlain(release);
    await release.upgrade(await adoptedChart(upstream.chart(1)), "--set=own=true,pools.enabled=false");
    expect(await manifestOf(release)).not.toContain("CustomResourceDefinition");
    await expectNothingLost();
  },
);

slowTestOnHelm(
  lab,
  "after an upgrade that only added, a plain rollback works, and the CRDs stay as they are",
  async (release) => {
    const { upstream, expectFirst } = await installPlain(release);
    await succeeds(
      plugin(release, "upgrade", upstream.chart(1, { "files/all.yaml": upstream.routes.crd(["path", "port"]) })),
    );
    await release.rollback(2);
    await expectFirst();
    expect(JSON.stringify((await lab.get("crd", upstream.routes.name)).spec)).toContain('"port"');
  },
);

slowTest("the plugin installs on Helm 3.14, and upgrades", async () => {
  const [release, home] = [new HelmRelease(lab, "helm3", "oldest"), scratchFolder()];
  const { upstream, expectNothingLost } = await installPlain(release);
  const env = { KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: home, HELM_DATA_HOME: home };
  const helm = async (...args: string[]) => run(await toolPath("helm3.14"), args, { env });
  await helm("plugin", "install", PLUGIN);
  await helm("crdlift", "upgrade", "oldest", upstream.chart(2), "-n", "oldest", "--crdlift-settle=1s");
  await expectNothingLost();
  expect((await release.get(upstream.stores.name, "own")).spec.tier).toBe("gold");
});

testOnHelm(
  lab,
  "a rollback warns of this release's subchart CRD that no revision holds, and of no neighbour's",
  async (release, widgets) => {
    const chartWith = (kind: Widgets, fields: string[]) =>
      writeChart({
        crdlift: false,
        subcharts: [{ name: "api", crdlift: false, files: { "crds/kind.yaml": kind.crd(fields) } }],
      });
    const neighbour = new HelmRelease(lab, release.version, `${release.name}-canary`, release.namespace);
    const gadgets = new Widgets(widgets.id, "Gadget");
    await succeeds(plugin(neighbour, "upgrade", chartWith(gadgets, ["size"]), "--install", "--create-namespace"));
    await release.install(chartWith(widgets, ["size"]));
    // Creation times are whole seconds.
    await sleep(1_000);
    await release.upgrade(chartWith(widgets, ["size"]));
    await succeeds(plugin(release, "upgrade", chartWith(widgets, ["size", "colour"])));
    const { spec } = await lab.get("crd", widgets.name);

    const output = await succeeds(plugin(release, "rollback", "1"));
    expect(output).toMatch(new RegExp(`${widgets.name}.*crd-not-rolled-back`));
    expect(output).not.toContain(gadgets.name);
    expect((await lab.get("crd", widgets.name)).spec).toEqual(spec);
  },
);
