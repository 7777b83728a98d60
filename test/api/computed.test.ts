import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parseManifests } from "../../hooks/src/load/manifest.js";
import { splitDocuments } from "../../hooks/src/load/text.js";
import { coerce } from "../../hooks/src/schema/coerce.js";
import { API_CHANGES, crdFor, migrationFor } from "../support/api-changes.js";
import { crdlift, exited } from "../support/cli.js";
import { repositoryRoot } from "../support/lab.js";
import { integer, object, ownersOf, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario, fresh } = useWidgets();
const valuesOf = (yaml: string) =>
  splitDocuments(yaml, "")
    .flatMap(parseManifests)
    .map(({ value }) => value);
const contentOf = ({ apiVersion, metadata: { labels, annotations }, spec, status }) => ({
  apiVersion,
  labels,
  annotations,
  spec,
  status,
});

async function converted(w: Widgets, manifests: object[], release: string[]) {
  const { steps } = exited(0, await crdlift(w.lab, ["convert", await w.file(manifests), ...release]));
  return valuesOf(steps[0].text);
}

scenario("real projects' changes give the same objects on the cluster as by convert", async (w) => {
  const cases = API_CHANGES.map((change, i) => ({ ...change, kind: `Case${i}`, plural: `case${i}s` }));
  const crds = (side: string, version: string) =>
    cases.map(({ kind, objects }) =>
      crdFor(
        objects.map((one) => one[side]),
        { group: w.group, kind, version },
      ),
    );
  const all = cases.flatMap(({ kind, plural, objects }) =>
    objects.map(({ before, after }, i) => ({
      plural,
      after,
      manifest: { ...w.manifest(`o${i}`, {}, { kind }), ...before },
    })),
  );
  await w.ship(crds("before", "v1"));
  for (const { plural, manifest } of all)
    await w.api.apply(w.path(manifest.metadata.name, "v1", plural), manifest, { fieldManager: "user" });
  const migrations = `--migrations=${await w.file(cases.map(({ steps, plural }) => migrationFor({ steps }, `${plural}.${w.group}`)))}`;
  const next = crds("after", "v2");
  for (const phase of ["pre", "post"]) await w.ship(next, { phase, flags: [migrations] });

  const offline = await converted(
    w,
    all.map(({ manifest }) => manifest),
    [`--crds=${await w.file(next)}`, migrations],
  );
  for (const [i, { plural, manifest, after }] of all.entries()) {
    const stored = contentOf(await w.get(manifest.metadata.name, "v2", plural));
    expect(stored).toEqual(contentOf({ apiVersion: `${w.group}/v2`, metadata: {}, ...after }));
    expect(stored).toEqual(contentOf(offline[i]));
  }
  expect((await w.ship(next, { flags: [migrations] })).status).toBe("unchanged");
});

scenario("the entries of a map move, and a dropped list item leaves the others with their owners", async (w) => {
  const crd = (key: string) => {
    const item = object({ name: text, [key]: integer }, { required: ["name"] });
    const ports = {
      type: "array",
      items: item,
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    };
    return w.crd({ spec: object({ ports, pools: { type: "object", additionalProperties: item } }) });
  };
  const steps = [
    ...["pools", "ports"].map((key) => ({ move: { from: `spec.${key}[*].old`, to: `spec.${key}[*].new` } })),
    { drop: { path: "spec.ports[*]" }, when: "self.name == 'x'" },
  ];
  await w.ship(crd("old"));
  await w.put("a", { ports: [{ name: "x", old: 1 }], pools: { p: { name: "p", old: 3 } } });
  await w.put("a", { ports: [{ name: "y", old: 2 }] }, { manager: "other" });
  await w.ship(crd("new"), { steps, phase: "pre" });
  expect((await w.get("a")).spec.ports).toEqual([
    { name: "x", old: 1, new: 1 },
    { name: "y", old: 2, new: 2 },
  ]);
  await w.ship(crd("new"), { steps, phase: "post" });
  const a = await w.get("a");
  expect(a.spec).toEqual({ ports: [{ name: "y", new: 2 }], pools: { p: { name: "p", new: 3 } } });
  expect(ownersOf(a, 'f:spec.f:ports.k:{"name":"y"}.f:new')).toEqual(["other"]);
  expect(ownersOf(a, "f:spec.f:pools.f:p.f:new")).toEqual(["user"]);
});

const steps = [
  { move: { from: "spec.seconds", to: "spec.millis", value: "self * 1000", back: "self / 1000" } },
  { move: { from: "spec.team", to: 'metadata.labels["team"]' } },
  { move: { from: "spec.config", to: "spec.settings", value: "fromYaml(self)" }, phase: "post" },
  { refuse: { path: "spec.auth", message: "Switch to tls first." }, when: "self == 'oauth'" },
];
const releases = (w: Widgets) => [
  w.crd({ spec: object({ seconds: integer, team: text, config: text, auth: text }) }),
  w.crd({ spec: object({ millis: integer, settings: object({ a: integer }), auth: text }) }),
];
const OLD = { seconds: 9007199254741, team: "x", config: "a: 1" };
const NEW = { millis: 9007199254741000n, settings: { a: 1 } };

scenario("computed values are shown first, keep both shapes and their owners, and go back", async (w) => {
  const [old, next] = releases(w);
  await w.ship(old, { version: "1.0.0" });
  await w.put("a", OLD);
  await w.put("b", { auth: "oauth" });
  await w.put("c", { config: "a: [" });
  const shipment = { steps, version: "2.0.0" };
  const refused = await w.ship(next, { ...shipment, phase: "pre", exits: 1 });
  expect(refused.found("migration-refused")).toMatchObject([
    { object: `${w.namespace}/b`, message: "Switch to tls first." },
  ]);
  expect(refused.found("migration-failed")).toMatchObject([{ object: `${w.namespace}/c`, path: "spec.config" }]);
  expect(refused.writes).toEqual([]);
  await w.remove("b");
  await w.put("c", { seconds: 1 });

  const plan = await w.ship(next, { ...shipment, command: "plan" });
  expect(plan.previews).toMatchObject([
    { migration: "change", changes: expect.arrayContaining([{ path: "spec.settings", after: { a: 1 } }]) },
  ]);
  expect(plan.found("migration-irreversible")).toMatchObject([{ path: "spec.config", severity: "warning" }]);
  expect((await w.ship(next, { ...shipment, command: "plan", flags: ["--show-all"] })).previews).toHaveLength(2);

  await w.ship(next, { ...shipment, phase: "pre" });
  expect((await w.get("a")).spec).toEqual({ ...OLD, millis: NEW.millis });
  await w.ship(next, { ...shipment, phase: "post" });
  const a = await w.get("a");
  expect([a.spec, a.metadata.labels]).toEqual([NEW, { team: "x" }]);
  const fields = ["f:spec.f:millis", "f:spec.f:settings.f:a", "f:metadata.f:labels.f:team"];
  expect(fields.map((field) => ownersOf(a, field))).toEqual([["user"], ["user"], ["user"]]);

  await w.ship(old, { version: "1.0.0" });
  expect((await w.get("a")).spec).toEqual(OLD);
});

scenario("a run that is cut at each write to an object in turn ends the same", async (w) => {
  const [old, next] = releases(w);
  await w.ship(old);
  await w.put("a", OLD);
  let cuts = 0;
  for (const phase of ["pre", "post"]) {
    // Each run's first write to the object lands, and nothing after it.
    for (; cuts < 10; cuts++) {
      let isCut = false;
      const intercept = ({ isWrite, url }, child) => {
        if (isCut) return "drop";
        if (!isWrite || !url.includes("/widgets/a")) return;
        isCut = child.kill("SIGKILL");
        return "drop-answer";
      };
      const { code } = await w.ship(next, { steps, phase, intercept, exits: null });
      expect(code).toBe(isCut ? null : 0);
      if (!isCut) break;
      await w.expireLock();
    }
  }
  expect(cuts).toBeGreaterThanOrEqual(3);
  expect(cuts).toBeLessThan(10);
  const a = await w.get("a");
  expect([a.spec, a.metadata.labels, a.metadata.annotations]).toEqual([NEW, { team: "x" }, undefined]);
  expect(ownersOf(a, "f:spec.f:millis")).toEqual(["user"]);
});

/** A folder with checkouts of Kueue's v0.14.8 and v0.16.0, named so. */
const kueue = process.env.CRDLIFT_KUEUE ?? "";
const withKueue = kueue && existsSync(kueue) ? test : test.skip;

withKueue("Kueue goes from v0.14.8 to v0.16.0 with no webhook, and back (needs CRDLIFT_KUEUE)", async () => {
  const w = await fresh();
  const filesIn = (...folder: string[]) =>
    readdirSync(join(kueue, ...folder), { recursive: true }).flatMap((name) =>
      name.endsWith(".yaml") ? [readFileSync(join(kueue, ...folder, name), "utf8")] : [],
    );
  const BASES = "config/components/crd/bases";
  const crds = filesIn("v0.16.0", BASES).flatMap(valuesOf);
  const crdOf = (kind: string) => crds.find(({ spec }) => spec.names.kind === kind).spec;
  const examples = filesIn("v0.14.8", "site/static/examples").filter((yaml) => /^apiVersion: kueue/m.test(yaml));
  const podSets = ["main", "workers"].map((name) => ({
    name,
    count: 1,
    template: { spec: { containers: [{ name: "c" }] } },
  }));
  const ours = API_CHANGES.filter(({ example }) => example).flatMap(({ name, objects }) => {
    const kind = name.split(" ")[1];
    const whole = ({ spec, status }) => ({
      apiVersion: "kueue.x-k8s.io/v1beta1",
      kind,
      spec: kind === "Workload" ? { ...spec, podSets } : spec,
      status,
    });
    return objects
      .filter(({ before }) => !before.spec.clusterProfileRef)
      .map(({ before, after }) => ({ ...whole(before), expected: whole(after) }));
  });
  const all = [...examples.flatMap(valuesOf).filter(({ apiVersion }) => apiVersion.startsWith("kueue")), ...ours];
  const pathOf = (i: number, version: string) => {
    const { scope, names } = crdOf(all[i].kind);
    return `/apis/kueue.x-k8s.io/${version}${scope === "Cluster" ? "" : `/namespaces/${w.namespace}`}/${names.plural}/o${i}`;
  };
  const read = (version: string) => Promise.all(all.map((_, i) => w.api.get(pathOf(i, version))));
  const migrations = `--migrations=${join(repositoryRoot, "examples/migrations/kueue")}`;
  const upgrade = (crdPath: string, version: string, ...flags: string[]) =>
    w.run(["upgrade", `--crds=${crdPath}`, `--app-version=${version}`, "--settle=0s", ...flags]);
  const [oldCrds, newCrds] = ["v0.14.8", "v0.16.0"].map((tag) => join(kueue, tag, BASES));

  await upgrade(oldCrds, "0.14.8");
  for (const [i, { kind, spec, status }] of all.entries()) {
    const manifest = { apiVersion: "kueue.x-k8s.io/v1beta1", kind, metadata: { name: `o${i}` } };
    await w.api.apply(pathOf(i, "v1beta1"), { ...manifest, spec }, { fieldManager: "user" });
    if (status) await w.api.apply(`${pathOf(i, "v1beta1")}/status`, { ...manifest, status }, { fieldManager: "kueue" });
  }
  const before = await read("v1beta1");
  const offline = await converted(w, before, [`--crds=${newCrds}`, migrations]);
  const schemaOf = (kind: string) => crdOf(kind).versions.find(({ storage }) => storage).schema.openAPIV3Schema;
  const asNewSeesIt = (item) => ({ ...contentOf(coerce(item, schemaOf(item.kind)).object), annotations: undefined });
  const expectOldShape = async (isRolledBack = false) => {
    const unmapped = ({ spec, status }) =>
      JSON.parse(JSON.stringify({ spec, status }).replace(/"(Borrow|Preempt)"/g, '"MayStopSearch"'));
    const dropped = /^(retryDelayMinutes|pendingWorkloadsStatus|admissionFairSharingStatus|priorityClassSource)$/;
    for (const [i, item] of (await read("v1beta1")).entries()) {
      const kept = JSON.parse(
        JSON.stringify(unmapped(before[i]), (key, value) =>
          dropped.test(key) && !/\//.test(value) ? undefined : value,
        ),
      );
      delete kept.status?.flavors;
      // v0.14.8 reads the strategy too, and refuses a ClusterQueue that has both.
      const { admissionChecks, ...rest } = kept.spec ?? {};
      if (isRolledBack && admissionChecks)
        kept.spec = {
          ...rest,
          admissionChecksStrategy: { admissionChecks: admissionChecks.map((name) => ({ name })) },
        };
      expect(unmapped(item)).toMatchObject(kept);
    }
  };

  await upgrade(newCrds, "0.16.0", migrations);
  const after = await read("v1beta2");
  expect(after.map(asNewSeesIt)).toEqual(offline.map(asNewSeesIt));
  for (const [i, { expected }] of all.entries()) {
    if (expected)
      expect(after[i]).toMatchObject({ spec: expected.spec, ...(expected.status && { status: expected.status }) });
  }
  await expectOldShape();

  // Without v1beta1, objects lose the old shape, and the way back has to compute it.
  const onlyNew = crds.map((crd) => ({
    ...crd,
    spec: { ...crd.spec, versions: crd.spec.versions.filter(({ storage }) => storage) },
  }));
  await upgrade(await w.file(onlyNew), "0.16.1", migrations);
  expect((await read("v1beta2")).map(contentOf)).toEqual(offline.map(asNewSeesIt));
  await upgrade(oldCrds, "0.14.8");
  await expectOldShape(true);
});
