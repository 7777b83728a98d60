import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { listAll } from "../../../hooks/src/cluster/list.js";
import { crdPath, CRDS, pathOf, resourceOf } from "../../../hooks/src/cluster/paths.js";
import { readableVersion, schemaOf } from "../../../hooks/src/model/crd.js";
import { equal, isObject } from "../../../hooks/src/model/json.js";
import { formatPath, valueAt } from "../../../hooks/src/model/path.js";
import { usableRecord } from "../../../hooks/src/model/record.js";
import { defaultValue } from "../../../hooks/src/schema/coerce.js";
import { nodeAt } from "../../../hooks/src/schema/walk.js";
import { crdlift, exited } from "../../support/cli.js";
import { corpusDir, describeWithCorpus } from "../../support/corpus.js";
import { slowTest } from "../../support/full.js";
import { repositoryRoot, waitFor } from "../../support/lab.js";
import { verdictOf } from "../../support/read-only.js";
import { useWidgets, type Widgets } from "../../support/widgets.js";

const NUMERIC = new Intl.Collator("en", { numeric: true });
const GATEWAY = "gateway.networking.k8s.io";

describeWithCorpus("real CRD histories", () => {
  const { lab, fresh } = useWidgets();
  let w: Widgets;
  beforeEach(async () => void (w = await fresh()));
  afterEach(() => clear(w));
  const upgrade = async (w: Widgets, folder: string, flags: string[] = [], code = 0) => {
    const args = [
      "upgrade",
      `--crds=${join(corpusDir, folder, "crds")}`,
      `--release=${w.namespace}`,
      "--settle=0s",
      ...flags,
    ];
    return exited(code, await crdlift(lab, args));
  };
  const names = async (w: Widgets) =>
    (await listAll(w.api, pathOf(CRDS), { metadataOnly: true }))
      .filter(({ metadata }) => usableRecord(metadata)?.owners.some(({ release }) => release === w.namespace))
      .map(({ metadata }) => metadata.name);
  const crdsOf = async (w: Widgets) =>
    Promise.all((await names(w)).map((name) => w.api.request({ path: crdPath(name) })));

  async function objectsOf(w: Widgets) {
    const found = [];
    for (const { spec } of await crdsOf(w)) {
      const version = readableVersion(spec);
      const items = version ? await listAll(w.api, pathOf(resourceOf(spec, version.name))) : [];
      found.push(...items.map((item) => ({ item, schema: schemaOf(version) })));
    }
    return found;
  }

  async function clear(w: Widgets) {
    for (const name of await names(w)) await w.api.text({ method: "DELETE", path: crdPath(name) });
    await waitFor("the CRDs to go", async () => (await names(w)).length === 0);
  }

  /** The paths of the values that `after` lacks, other than defaults. */
  function lost(before, after, schema, path = []) {
    const [old, now] = [valueAt(before, path), valueAt(after, path)];
    if (equal(old, now) || (now === undefined && equal(old, defaultValue(nodeAt(schema, path))))) return [];
    const keys = Array.isArray(old) ? [...old.keys()] : isObject(old) && Object.keys(old);
    return keys && now !== undefined
      ? keys.flatMap((key) => lost(before, after, schema, [...path, key]))
      : [formatPath(path)];
  }

  async function expectSamePlans(w: Widgets, folder: string, flags: string[]) {
    const args = ["plan", `--crds=${join(corpusDir, folder, "crds")}`, `--release=${w.namespace}`, ...flags];
    const full = await crdlift(lab, args);
    // The same user, so that only the flag differs.
    const readOnly = await crdlift(lab, [...args, "--read-only"]);
    expect(verdictOf(readOnly)).toEqual(verdictOf(full));
    expect(readOnly.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  }

  async function hop(w: Widgets, project: string, from: string, to: string) {
    await lab.kubectl(["create", "-f", join(corpusDir, project, from, "objects.yaml")], {
      env: { KUBECACHEDIR: join(lab.dir, project + from) },
    });
    const before = await objectsOf(w);
    expect(before.length).toBeGreaterThan(0);
    const flags = project === "gateway-api" && from === "v0.5.1" ? ["--allow=object-invalid"] : [];
    await expectSamePlans(w, `${project}/${to}`, flags);
    if (flags.length > 0) {
      const refused = await upgrade(w, `${project}/${to}`, [], 1);
      const named = new Set(
        refused.findings.filter(({ severity }) => severity === "error").map(({ crd, object }) => `${crd} ${object}`),
      );
      expect([...named].map((name) => name.split(".")[0]).sort()).toEqual([
        "gateways",
        "httproutes",
        "httproutes",
        "httproutes",
      ]);
      expect(refused.writes).toEqual([]);
    }
    const outcome = await upgrade(w, `${project}/${to}`, flags);
    const after = await objectsOf(w);
    // A status that no controller has written is a default, filled in on each read.
    const isNewDefault = (path) =>
      path.startsWith("status") && outcome.found("default-changed").some((at) => path.startsWith(at.path));
    for (const { item, schema } of before) {
      const now = after.find((other) => other.item.metadata.uid === item.metadata.uid)?.item;
      const paths = lost({ ...item, apiVersion: now?.apiVersion, metadata: now?.metadata }, now, schema);
      expect([item.metadata.name, paths.filter((path) => !isNewDefault(path))]).toEqual([item.metadata.name, []]);
    }
    expect(await upgrade(w, `${project}/${to}`, flags)).toMatchObject({ status: "unchanged", writes: [] });
    const kept = outcome.findings.filter(({ code }) => /-in-use$|unchecked|unfinished/.test(code));
    const upgraded = await crdsOf(w);

    // A fresh install of the same release is the measure.
    await clear(w);
    await upgrade(w, `${project}/${to}`);
    const summary = (crds) =>
      crds
        .filter(({ metadata }) => !kept.some(({ crd }) => crd === metadata.name))
        .map(({ spec, status }) => [spec, status.storedVersions]);
    expect(equal(summary(upgraded), summary(await crdsOf(w)))).toBe(true);
    return kept.map(({ code, crd, path }) => `${code} ${crd.split(".")[0]} ${path ?? ""}`.trim());
  }

  const KEPT = { "gateway-api v1.6.1": ["field-in-use gateways spec.listeners[*].tls.frontendValidation"] };
  const IN_EVERY_RUN = ["gpu-operator v23.6.0", "gateway-api v0.8.1"];
  for (const project of ["gpu-operator", "gateway-api", "prometheus-operator"]) {
    const tags = readdirSync(join(corpusDir, project)).sort(NUMERIC.compare);
    for (const [i, to] of tags.slice(1).entries()) {
      const hopTest = IN_EVERY_RUN.includes(`${project} ${to}`) ? test : slowTest;
      hopTest(`${project} ${tags[i]} → ${to} loses no value, and keeps only what is in use`, async () => {
        await upgrade(w, `${project}/${tags[i]}`);
        expect(await hop(w, project, tags[i], to)).toEqual(KEPT[`${project} ${to}`] ?? []);
      });
    }
  }

  test("the example migrations carry BackendTLSPolicy to v1alpha3, and retype GatewayClass's features", async () => {
    const flags = ["backendtlspolicy-v1alpha3.yaml", "gatewayclass-supported-features.yaml"].map(
      (file) => `--migrations=${join(repositoryRoot, "examples/migrations", file)}`,
    );
    const policy = (version: string, name: string) =>
      `/apis/${GATEWAY}/${version}/namespaces/default/backendtlspolicies/${name}`;
    const apply = (name: string, spec: object) =>
      w.api.apply(
        policy("v1alpha2", name),
        { apiVersion: `${GATEWAY}/v1alpha2`, kind: "BackendTLSPolicy", metadata: { name }, spec },
        { fieldManager: "user" },
      );
    const targetRef = { group: "", kind: "Service", name: "shop" };
    const refs = [{ group: "", kind: "ConfigMap", name: "shop-ca" }];
    await upgrade(w, "gateway-api/v1.0.0");
    await apply("own-ca", { targetRef, tls: { hostname: "shop.example.com", caCertRefs: refs } });
    await apply("system-ca", {
      targetRef: { ...targetRef, namespace: "other" },
      tls: { hostname: "a.example.com", wellKnownCACerts: "System" },
    });
    const refused = await upgrade(w, "gateway-api/v1.1.0", [flags[0]], 1);
    expect(refused.found("migration-refused")).toMatchObject([
      { object: "default/system-ca", path: "spec.targetRef.namespace" },
    ]);
    expect(refused.writes).toEqual([]);

    await apply("system-ca", { targetRef, tls: { hostname: "a.example.com", wellKnownCACerts: "System" } });
    for (const phase of ["pre", "post"]) await upgrade(w, "gateway-api/v1.1.0", [flags[0], `--phase=${phase}`]);
    const stored = (await lab.etcdGet(`/registry/${GATEWAY}/backendtlspolicies/`)).map(({ value }) =>
      JSON.parse(value),
    );
    expect(stored.map(({ apiVersion, spec }) => [apiVersion, spec])).toEqual([
      [
        `${GATEWAY}/v1alpha3`,
        { targetRefs: [targetRef], validation: { hostname: "shop.example.com", caCertificateRefs: refs } },
      ],
      [
        `${GATEWAY}/v1alpha3`,
        { targetRefs: [targetRef], validation: { hostname: "a.example.com", wellKnownCACertificates: "System" } },
      ],
    ]);
    expect(await w.api.get(policy("v1alpha2", "own-ca"))).toBeUndefined();

    const gatewayClass = `/apis/${GATEWAY}/v1/gatewayclasses/edge`;
    await w.api.apply(gatewayClass, {
      apiVersion: `${GATEWAY}/v1`,
      kind: "GatewayClass",
      metadata: { name: "edge" },
      spec: { controllerName: "example.com/edge" },
    });
    await w.api.mergePatch(
      `${gatewayClass}/status`,
      { status: { supportedFeatures: ["Gateway", "HTTPRoute"] } },
      { fieldManager: "edge" },
    );
    expect((await upgrade(w, "gateway-api/v1.2.1", [], 1)).found("object-invalid")[0]).toMatchObject({
      object: "edge",
    });
    await upgrade(w, "gateway-api/v1.2.1", flags);
    expect((await w.api.get(gatewayClass))?.status.supportedFeatures).toEqual([
      { name: "Gateway" },
      { name: "HTTPRoute" },
    ]);
    expect(await upgrade(w, "gateway-api/v1.2.1", flags)).toMatchObject({
      writes: [],
      findings: expect.not.arrayContaining([expect.objectContaining({ severity: "warning" })]),
    });
  });
});
