import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";
import { freePort } from "../../../scripts/src/lab/ports.js";
import { crdlift, exited, program } from "../../support/cli.js";
import { scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, render } from "../../support/helm.js";
import { repositoryRoot, run, useLab, type Lab } from "../../support/lab.js";
import { followRemedy } from "../../support/remedy.js";
import { put } from "../doctor/states.js";

const [east, west] = [useLab({ apiOnly: true }), useLab({ apiOnly: true })];
const isStatus = new Ajv2020().compile(
  JSON.parse(readFileSync(join(repositoryRoot, "schemas/status.schema.json"), "utf8")),
);
const widgets = new Widgets("fleet");
const silent = createServer((socket) => socket.resume());
afterAll(() => void silent.close());
let fleet: string;

function fileOf(...documents: object[]): string {
  const file = join(scratchFolder(), "file.yaml");
  writeFileSync(file, documents.map((document) => JSON.stringify(document)).join("\n---\n"));
  return file;
}

async function upgrade(lab: Lab, release: string, version: string, ...crds: object[]) {
  const flags = [`--release=${release}`, "--namespace=default", `--app-version=${version}`, "--settle=1s"];
  exited(0, await crdlift(lab, ["upgrade", "--crds", fileOf(...crds), ...flags]));
}

async function status(args: string[], kubeconfig?: string) {
  const outcome = await crdlift(east, ["status", ...args], { kubeconfig });
  expect(isStatus(outcome) ? [] : isStatus.errors).toEqual([]);
  expect(outcome.writes).toEqual([]);
  const crd = (name: string, at = 0) => outcome.clusters[at].crds.find((one) => one.name === name);
  return { ...outcome, crd };
}
const text = (args: string[], kubeconfig = fleet) =>
  run(process.execPath, [program, "status", ...args], { env: { KUBECONFIG: kubeconfig }, allowFailure: true });

/** It may list CRDs and Widgets, and do nothing else. */
async function reader(lab: Lab) {
  const rules = [{ apiGroups: ["apiextensions.k8s.io", widgets.group], resources: ["*"], verbs: ["list"] }];
  const { clusters, users } = parse(readFileSync(await lab.kubeconfigWith("default", "reader", rules), "utf8"));
  return { cluster: clusters[0].cluster, user: users[0].user };
}

function kubeconfigOf(entries: Record<string, { cluster: object; user?: object }>): string {
  const all = Object.entries(entries);
  return fileOf({
    clusters: all.map(([name, { cluster }]) => ({ name, cluster })),
    users: all.map(([name, { user }]) => ({ name, user })),
    contexts: all.map(([name]) => ({ name, context: { cluster: name, user: name } })),
  });
}

let readers;
beforeAll(async () => {
  readers = await Promise.all(
    [east, west].map(async (lab) => {
      await upgrade(lab, "gpu", "1.0.0", widgets.crd(["size", "legacy"]));
      await put(lab, "team", widgets.object("plain", { size: "1" }), widgets.object("other", { size: "2" }));
      if (lab === west) await put(lab, "team", widgets.object("old", { legacy: "yes" }));
      await upgrade(lab, "gpu", "2.0.0", widgets.crd(["size"]));
      return reader(lab);
    }),
  );
  const dead = { cluster: { server: `https://127.0.0.1:${await freePort()}` } };
  fleet = kubeconfigOf({ dead, east: readers[0], west: readers[1] });
});

test("two clusters and a dead one, as a read-only user: one has a kept field, and its object", async () => {
  const { code, clusters } = await status(["--all-contexts", "--crds", fileOf(widgets.crd(["size"]))], fleet);
  const common = {
    owners: [{ release: "gpu", appVersion: "2.0.0" }],
    served: ["v1"],
    stored: ["v1"],
    position: "same",
  };
  const kept = [{ field: "spec.legacy", objects: { count: 1, names: ["team/old"] } }];
  expect(clusters).toMatchObject([
    { context: "dead", crds: [], error: { code: "cluster-unreachable" } },
    { context: "east", crds: [{ ...common, state: "final", objects: 2, kept: [] }] },
    { context: "west", crds: [{ ...common, state: "kept", objects: 3, kept, next: expect.any(String) }] },
  ]);
  expect(code).toBe(3);
});

test("a record's own list of what is kept needs no --crds, and an older record says to pass it", async () => {
  const kinds = new Widgets("recorded");
  await upgrade(east, "recorded", "1.0.0", kinds.crd(["size", "legacy"]));
  await put(east, "team", kinds.object("old", { legacy: "yes" }));
  await upgrade(east, "recorded", "2.0.0", kinds.crd(["size"]));
  const record = JSON.parse((await east.get("crd", kinds.name)).metadata.annotations["crdlift.dev/record"]);
  const rewrite = (kept?: unknown) =>
    east.kubectl([
      "annotate",
      "--overwrite",
      "crd",
      kinds.name,
      `crdlift.dev/record=${JSON.stringify({ ...record, kept })}`,
    ]);

  await rewrite([
    { field: "spec.legacy", for: ["release a/b"] },
    { version: "v1", for: ["release c/d"] },
    { field: "[" },
    7,
  ]);
  const { stdout } = await text(["--release=recorded"], east.kubeconfig);
  expect(stdout).toContain("spec.legacy: is kept for release a/b, and 1 object: team/old");
  expect(stdout).toContain("v1 is kept for release c/d");
  await rewrite();
  expect((await status(["--release=recorded"])).crd(kinds.name).next).toContain("--crds");
  const compared = await status(["--release=recorded", "--crds", fileOf(kinds.crd(["size"]))]);
  expect(compared.crd(kinds.name).kept).toMatchObject([{ field: "spec.legacy", objects: { names: ["team/old"] } }]);
});

test("like clusters share a row, and the odd one and the dead one come last", async () => {
  const many = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`east-${i}`, readers[0]]));
  const kubeconfig = kubeconfigOf({ west: readers[1], broken: { cluster: {} }, ...many });
  const { stdout } = await text(["--all-contexts", "--release=gpu"], kubeconfig);
  expect(
    stdout
      .split("\n\n")[0]
      .split("\n")
      .map((line) => line.split(/ {2,}/)),
  ).toEqual([
    ["CLUSTERS", "default/gpu"],
    ["east-0, east-1 and 28 more", "2.0.0: 1 CRD"],
    ["west", "2.0.0: 1 CRD, 1 kept"],
    ["broken", "not read: bad-input"],
  ]);
  const markdown = await text(["--context=west", "--context=east-1", "--release=gpu", "-o", "markdown"], kubeconfig);
  expect(markdown).toMatchObject({ code: 0, stdout: expect.stringContaining("| west | 2.0.0: 1 CRD, 1 kept |") });
});

test("a cluster that never answers, or whose credential plugin hangs, takes no reader's turn", async () => {
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const cluster = { server: `https://127.0.0.1:${silent.address().port}` };
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sleep", args: ["20"] };
  const kubeconfig = kubeconfigOf({ silent: { cluster }, hung: { cluster, user: { exec } }, east: readers[0] });
  const { clusters } = await status(["--all-contexts", "--concurrency=1", "--timeout=5s", "--release=gpu"], kubeconfig);
  const late = { error: { code: "cluster-unreachable", message: "no full answer in 5 s" } };
  expect(clusters).toMatchObject([late, late, { crds: [{ name: widgets.name }] }]);
});

test("objects are counted by a page of one, and are unknown where they may not be listed", async () => {
  const { crd, requests } = await status(["--release=gpu"]);
  expect(crd(widgets.name).objects).toBe(2);
  expect(requests.map(({ url }) => url).filter((url) => url.includes("/widgets"))).toEqual([
    `/apis/${widgets.group}/v1/widgets?limit=1`,
  ]);
  const hidden = new Widgets("hidden");
  await put(east, "team", hidden.crd([]));
  const limited = (await status(["--context=east"], fleet)).crd(hidden.name);
  expect(limited).toMatchObject({ state: "unrecorded", owners: [], uncounted: "no permission to list them" });
  expect(limited).not.toHaveProperty("objects");
});

test.each([
  ["behind", ["size", "colour"], []],
  ["behind", [], ["--app-version=3.0.0"]],
  ["ahead", ["size", "legacy"], ["--app-version=1.0.0"]],
  ["ahead", [], []],
])("the cluster is %s of a copy with %j %j", async (position, fields, flags) => {
  const absent = new Widgets("absent");
  const { clusters } = await status(["--crds", fileOf(widgets.crd(fields), absent.crd([])), ...flags]);
  expect(clusters[0].crds).toMatchObject([
    { name: absent.name, state: "missing", position: "behind" },
    { name: widgets.name, position },
  ]);
});

test("versions that differ with no webhook are named, and so are old stored ones", async () => {
  const kinds = new Widgets("differ");
  await put(east, "team", kinds.crd(["a"], ["v1beta1"]));
  const crd = kinds.crd(["a"], ["v1beta1", "v1"]);
  await put(east, "team", crd);
  const alike = await status(["--crds", fileOf(crd)]);
  expect(alike.findings).toMatchObject([{ code: "stored-versions-stale" }]);
  crd.spec.versions[1] = kinds.crd(["a", "b"]).spec.versions[0];
  await put(east, "team", crd);
  expect((await status([])).crd(kinds.name)).toMatchObject({ unconverted: ["spec.b"], stored: ["v1beta1", "v1"] });
  await followRemedy(east, { remedy: alike.findings[0].remedy.replace(/ --context \S+/, "") });
  expect((await east.get("crd", kinds.name)).status.storedVersions).toEqual(["v1"]);
});

test("CRDs that a chart without crdlift has left behind are named, with their objects", async () => {
  const [old, kept, moved] = [new Widgets("proxy.old"), new Widgets("proxy.old", "Gadget"), new Widgets("proxy.new")];
  const templated = kept.crd([]);
  Object.assign(templated.metadata, { annotations: { "helm.sh/resource-policy": "keep" } });
  const files = { "crds/new.yaml": moved.crd([]) };
  const release = new HelmRelease(east, "helm3", "proxy");
  await release.install(
    writeChart({ crdlift: false, files: { ...files, "crds/old.yaml": old.crd([]), "templates/kept.yaml": templated } }),
  );
  await put(east, "team", old.object("route", {}));
  expect((await status(["--release=proxy"])).findings).toEqual([]);

  await release.upgrade(writeChart({ crdlift: false, version: "2.0.0", files }));
  const after = await status(["--release=proxy"]);
  expect(after.crd(moved.name).owners).toEqual([
    { tool: "Helm", namespace: "proxy", release: "proxy", chart: "widgets", appVersion: "2.0.0" },
  ]);
  expect(after.found("crd-unshipped")).toMatchObject([
    { crd: kept.name, message: expect.stringContaining("proxy/proxy no longer has it") },
    { crd: old.name, message: expect.stringMatching(/until revision 1\), and it has 1 object/) },
  ]);
  const { next } = (await status(["--release=proxy"], east.kubeconfig)).crd(old.name);
  expect(await followRemedy(east, { remedy: next })).toContain("route");

  // Who may not read Helm's Secrets has only --crds to go by.
  expect((await status(["--context=east"], fleet)).found("crd-unshipped")).toEqual([]);
  const compared = await status(["--context=east", "--crds", fileOf(moved.crd([]))], fleet);
  expect(compared.crd(old.name).unshipped).toContain("--crds does not have it");

  await release.uninstall();
  expect((await status([])).crd(moved.name).unshipped).toContain("no release's chart has it now");
});

test("a recorded CRD is unshipped once its release's chart lacks it, or its namespace is gone", async () => {
  const [stays, leaves] = [new Widgets("listed"), new Widgets("listed", "Gadget")];
  await put(east, "apps");
  const args = ["upgrade", "--crds", fileOf(stays.crd([]), leaves.crd([])), "--release=demo", "--namespace=apps"];
  exited(0, await crdlift(east, args));
  const unshipped = async () => (await status(["--release=demo"])).found("crd-unshipped").map(({ crd }) => crd);
  expect(await unshipped()).toEqual([]);
  const rendered = await render(writeChart({ files: { "crdlift/crds/stays.yaml": stays.crd([]) } }));
  await put(east, "apps", ...rendered.filter(({ kind }) => kind === "ConfigMap"));
  expect(await unshipped()).toEqual([leaves.name]);

  await east.kubectl(["delete", "namespace", "apps", "--wait=false"]);
  const input = JSON.stringify({ ...(await east.get("namespace", "apps")), spec: {} });
  await east.kubectl(["replace", "--raw=/api/v1/namespaces/apps/finalize", "-f", "-"], { input });
  expect(await unshipped()).toEqual([leaves.name, stays.name]);
});

test("a context that does not exist is bad input, and a user who may not list CRDs is refused", async () => {
  expect(await text(["--context=east", "--context=typo"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no context "typo"'),
  });
  expect((await text(["--context=east", "--all-contexts"])).code).toBe(2);
  const refused = await status([], await east.kubeconfigFor("default", "nobody"));
  expect(refused).toMatchObject({ code: 1, clusters: [{ error: { code: "forbidden" } }] });
});
