import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { sha256 } from "../../../hooks/src/model/json.js";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { slowTest } from "../../support/full.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { adoptedChart, HelmRelease, HELMS, type HelmVersion } from "../../support/helm.js";
import { repositoryRoot, useLab } from "../../support/lab.js";
import { Upstream } from "./upstream-chart.js";

const lab = useLab();
const served = scratchFolder();
const DRIVER = "--set=driver.enabled=true";

/** A chart repository and an OCI registry in one: both are only files to fetch. */
const server = createServer(({ url = "" }, response) => {
  const json = (type: string, body: object) => {
    const text = JSON.stringify(body);
    const headers = {
      "content-type": type,
      "content-length": text.length,
      "docker-content-digest": `sha256:${sha256(text)}`,
    };
    response.writeHead(200, headers).end(text);
  };
  const [, id, rest = ""] = /^(?:\/v2)?\/([\w-]+)\/(.*)/.exec(url) ?? [];
  if (!id) return void response.end();
  if (!rest.startsWith("upstream/")) return void response.end(readFileSync(join(served, id, basename(rest))));
  const config = Buffer.from(JSON.stringify({ apiVersion: "v2", name: "upstream", version: "2.0.0" }));
  const chart = readFileSync(join(served, id, "upstream-2.0.0.tgz"));
  const blob = [config, chart].find((bytes) => rest.endsWith(sha256(bytes)));
  if (blob) return void response.end(blob);
  if (rest.includes("tags/list")) return json("application/json", { tags: ["2.0.0"] });
  const layer = (type: string, bytes: Buffer) => ({
    mediaType: `application/vnd.cncf.helm.${type}`,
    digest: `sha256:${sha256(bytes)}`,
    size: bytes.length,
  });
  const manifest = {
    schemaVersion: 2,
    config: layer("config.v1+json", config),
    layers: [layer("chart.content.v1.tar+gzip", chart)],
  };
  json("application/vnd.oci.image.manifest.v1+json", manifest);
});

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  await runHelm("helm4", lab, ["plugin", "install", join(repositoryRoot, "plugin")]);
});
afterAll(() => server.close().closeAllConnections());

async function publish(helm: HelmVersion, id: string, chart: string): Promise<string> {
  await runHelm(helm, lab, ["package", chart, "--destination", join(served, id)]);
  await runHelm(helm, lab, ["repo", "index", join(served, id)]);
  return `127.0.0.1:${(server.address() as AddressInfo).port}/${id}`;
}

function setUp(helm: HelmVersion, purpose: string) {
  const id = `${purpose}-${helm}`;
  const [upstream, release] = [new Upstream(id), new HelmRelease(lab, helm, id)];
  return {
    id,
    upstream,
    release,
    plugin: (verb: string, chart: string, ...flags: string[]) =>
      release.helm(["crdlift", verb, id, chart, ...flags], true),
    setup: () => lab.get(upstream.policies.name, "default", "-n", id),
    crds: async () =>
      (await lab.kubectl(["get", "crd", "-o=name"])).stdout.match(new RegExp(`\\w+(?=\\.${id}\\.)`, "g")) ?? [],
  };
}

describe.each(HELMS)("%s", (helm) => {
  test.concurrent("the plugin brings a new field, and a resource of a new kind, where Helm alone fails", async () => {
    const { id, upstream, release, plugin, setup, crds } = setUp(helm, "plugin");
    const next = upstream.chart(2);
    await release.install(upstream.chart(1));
    const before = await setup();
    await expect(release.upgrade(next, DRIVER)).rejects.toThrow(/no matches for kind "Driver"/);

    const planned = await plugin("plan", next, "-o", "json");
    expect(JSON.parse(planned.stdout).steps).toContainEqual(expect.objectContaining({ crd: upstream.drivers.name }));
    expect((await plugin("upgrade", next, "--dry-run=client")).stderr).toContain(upstream.drivers.name);
    expect(await plugin("upgrade", next, "--misspelt")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("unknown flag"),
    });
    expect(await crds()).toEqual(["rules", "setups"]);

    const address = await publish(helm, id, next);
    const upgraded = await plugin(
      "upgrade",
      "upstream",
      `--repo=http://${address}`,
      "--version",
      "2.0.0",
      DRIVER,
      "-o",
      "json",
    );
    expect(upgraded).toMatchObject({ code: 0 });
    expect(JSON.parse(upgraded.stdout).info.status).toBe("deployed");
    expect(await setup()).toMatchObject({ metadata: { uid: before.metadata.uid }, spec: { psa: "enforced" } });
    expect((await lab.get(upstream.drivers.name, "default", "-n", id)).spec).toEqual({ version: "535" });
  });

  test.concurrent(
    "the plugin installs from OCI over a CRD that exists, and leaves a disabled subchart out",
    async () => {
      const { id, upstream, plugin, setup, crds } = setUp(helm, "over");
      await lab.kubectl(["apply", "--server-side", "-f", "-"], {
        input: JSON.stringify(upstream.policies.crd(["runtime", "mine"])),
      });
      await lab.kubectl(["wait", "--for=condition=Established", `crd/${upstream.policies.name}`]);
      await lab.apply(upstream.policies.object("users", { mine: "kept" }));
      const chart = `oci://${await publish(helm, id, upstream.chart(2))}/upstream`;
      const flags = ["--plain-http", "--version=2.0.0", "-n", id, "-i", "--create-namespace", "-f", "-"];
      await runHelm(helm, lab, ["crdlift", "upgrade", id, chart, ...flags], {
        input: "discovery: {enabled: false}\nruntime: crio",
      });
      expect((await setup()).spec).toEqual({ runtime: "crio", psa: "enforced" });
      expect((await lab.get(upstream.policies.name, "users")).spec).toEqual({ mine: "kept" });

      // With no values given, Helm reuses the last ones. And its failure is the plugin's.
      const failed = await plugin("upgrade", upstream.chart(2), "--post-renderer=/bin/false");
      expect(failed.code).toBe(1);
      expect((await plugin("upgrade", upstream.chart(2))).code).toBe(0);
      expect(await crds()).toEqual(["drivers", "setups"]);
    },
  );

  test.concurrent("a running release switches to the adopted chart in place", async () => {
    const { id, upstream, release, setup } = setUp(helm, "adopt");
    await release.install(upstream.chart(1));
    const before = await setup();
    await release.upgrade(await adoptedChart(upstream.chart(2)), DRIVER);
    expect(await setup()).toMatchObject({ metadata: { uid: before.metadata.uid }, spec: { psa: "enforced" } });
    expect((await lab.get(upstream.drivers.name, "default", "-n", id)).spec).toEqual({ version: "535" });
  });
});

test("Helm 4 fails on a CRD that exists with another copy in crds/, and installs the adopted chart", async () => {
  const { upstream, release, setup } = setUp("helm4", "conflict");
  await lab.kubectl(["apply", "--server-side", "-f", "-"], {
    input: JSON.stringify(upstream.policies.crd(["runtime"])),
  });
  await expect(release.install(upstream.chart(2))).rejects.toThrow("conflict");
  await release.install(await adoptedChart(upstream.chart(2)));
  expect((await setup()).spec.psa).toBe("enforced");
});

slowTest("an object that the new schema rejects only warns when Helm is about to replace it", async () => {
  const { upstream, release, plugin, setup } = setUp("helm3", "replaced");
  await release.install(upstream.chart(1));
  const [next, crd] = [upstream.chart(2), JSON.stringify(upstream.policies.crd(["runtime", "psa"]))];
  writeFileSync(join(next, "crds/setups.yaml"), crd.replace(`"runtime":{`, `"runtime":{"enum":["crio"],`));
  expect(await plugin("upgrade", next, "--set=runtime=crio")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("object-invalid"),
  });
  expect((await setup()).spec.runtime).toBe("crio");
});

test("a dry run of a first install writes nothing, and a refusal stops the plugin before Helm runs", async () => {
  const { upstream, release, plugin } = setUp("helm3", "refused");
  const dry = await plugin("upgrade", upstream.chart(1), "--install", "--create-namespace", "--dry-run=server");
  expect(dry.stderr).toContain(`${upstream.policies.name}: create it`);
  await expect(lab.get("namespace", release.namespace)).rejects.toThrow("NotFound");

  const crd = upstream.policies.crd(["runtime"]);
  await lab.apply({ ...crd, spec: { ...crd.spec, scope: "Cluster" } });
  const refused = await plugin("upgrade", upstream.chart(1), "--install", "--create-namespace");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("scope-changed") });
  await expect(release.status()).rejects.toThrow("not found");
});
