import { randomBytes } from "node:crypto";
import { readdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@jest/globals";
import { slowTest } from "../support/full.js";
import { integer, object, ownersOf, text, useWidgets, type Widgets } from "../support/widgets.js";

const { lab, fresh, scenario } = useWidgets();
const steps = [
  { move: { from: "spec.size", to: "spec.count" } },
  { drop: { path: "spec.legacy" } },
  { drop: { path: "status.old" } },
];
const old = (w: Widgets) =>
  w.crd({ versions: ["v1beta1"], spec: object({ size: integer, legacy: text }), status: object({ old: text }) });
const next = (w: Widgets) =>
  w.crd({ spec: object({ count: { type: "integer", default: 1 } }, { required: ["count"] }), status: object({}) });
const spec = { size: 9007199254740993n, legacy: "é\u0000\n" };
const backups = async (w: Widgets, ...flags: string[]) => (await w.run(["backups", ...flags])).backups;

async function installOld(w: Widgets) {
  await w.ship(old(w));
  await w.put("a", spec, { version: "v1beta1" });
  await w.patch("a/status", { status: { old: "state" } }, { version: "v1beta1" });
}

for (const where of ["Secrets", "a folder"]) {
  scenario(`restore from ${where} previews, then brings back exact values, and can itself be undone`, async (w) => {
    const folder = join(lab.dir, w.namespace);
    const flags = where === "Secrets" ? [] : [`--backup-dir=${folder}`];
    await installOld(w);
    await w.put("deleted", { size: 2 }, { version: "v1beta1" });
    for (const phase of ["pre", "post"] as const) await w.ship(next(w), { steps, phase, flags });
    await w.remove("deleted");
    await w.put("newer", { count: 5 });
    expect(await backups(w, ...flags)).toMatchObject([{ reason: "upgrade", crds: [w.name], objects: 2 }]);

    expect(await w.run(["restore", ...flags])).toMatchObject({ status: "planned", writes: [] });
    const [undo] = (await w.run(["restore", "--yes", ...flags])).steps;
    const item = await w.get("a", "v1beta1");
    expect([item.spec, item.status, ownersOf(item, "f:spec.f:size")]).toEqual([spec, { old: "state" }, ["user"]]);
    expect([await w.get("deleted"), (await w.get("newer")).spec]).toEqual([undefined, { count: 5 }]);
    expect(await w.run(["restore", "--yes", ...flags])).toMatchObject({ status: "unchanged", writes: [] });

    await w.run(["restore", undo.backup, "--yes", ...flags]);
    expect((await w.get("a")).spec).toEqual({ count: spec.size });
    if (where === "Secrets") return;
    expect(await w.secrets()).toEqual([]);
    const modes = await Promise.all(
      (await readdir(folder)).map(async (file) => (await stat(join(folder, file))).mode & 0o777),
    );
    expect(new Set(modes)).toEqual(new Set([0o600]));
  });
}

scenario("a value set between the phases is added to the backup before it is dropped", async (w) => {
  await installOld(w);
  await w.ship(next(w), { steps, phase: "pre" });
  await w.patch("a", { spec: { legacy: "edited" } });
  let edited = false;
  const intercept = async ({ isWrite, url }) => {
    if (edited || !isWrite || !url.includes("/widgets/a")) return;
    edited = true;
    await w.patch("a", { spec: { legacy: "at the last moment" } });
  };
  await w.ship(next(w), { steps, phase: "post", intercept });
  expect(await w.fields()).toEqual(["count"]);
  expect(await backups(w)).toHaveLength(1);
  await w.run(["restore", "--yes"]);
  expect((await w.get("a")).spec.legacy).toBe("at the last moment");
});

scenario("a failed backup stops the run, and a retry reuses the backup that it has", async (w) => {
  await installOld(w);
  const file = join(lab.dir, `${w.namespace}-file`);
  await writeFile(file, "");
  const failed = await w.ship(next(w), { steps, flags: [`--backup-dir=${file}`], exits: 3 });
  expect(failed.found("backup-failed")).toHaveLength(1);
  expect(await w.served()).toEqual(["v1beta1"]);

  const intercept = ({ isWrite, url }) =>
    isWrite && url.includes("customresourcedefinitions") ? { status: 403 } : undefined;
  await w.ship(next(w), { steps, intercept, exits: 1 });
  const [first] = await backups(w);
  await w.ship(next(w), { steps });
  expect(await backups(w)).toEqual([first]);
});

scenario("only the last five are kept", async (w) => {
  const ids = [];
  for (let maximum = 10; maximum > 3; maximum--) {
    const outcome = await w.ship(w.crd({ spec: object({ size: { type: "integer", maximum } }) }), { phase: "pre" });
    ids.push(...outcome.steps.flatMap((step) => step.backup ?? []));
    if (maximum === 10) continue;
    await w.ship(w.crd({ spec: object({ size: { type: "integer", maximum } }) }), { phase: "post" });
  }
  expect(ids).toHaveLength(6);
  expect((await backups(w)).map(({ id }) => id)).toEqual(ids.slice(1));
  expect(await w.secrets()).toHaveLength(10);
});

slowTest("a backup above 50 MiB of Secrets is refused before any write, and a folder takes it", async () => {
  const w = await fresh();
  await w.ship(w.crd({ spec: object({ legacy: text }) }));
  await w.putMany(60, () => ({ legacy: randomBytes(900_000).toString("base64") }));
  const drop = [{ drop: { path: "spec.legacy" } }];
  const refused = await w.ship(w.crd(), { steps: drop, exits: 1 });
  expect(refused).toMatchObject({
    writes: [],
    findings: [{ code: "backup-too-large", remedy: expect.stringContaining("--backup-dir") }],
  });
  const flags = [`--backup-dir=${join(lab.dir, w.namespace)}`];
  await w.ship(w.crd(), { steps: drop, flags, phase: "pre" });
  expect(await backups(w, ...flags)).toMatchObject([{ objects: 60 }]);
});

scenario("a backup of several Secrets is restored whole, and a damaged one not at all", async (w) => {
  await w.ship(w.crd({ spec: object({ legacy: text }) }));
  const values = [0, 1, 2].map(() => randomBytes(700_000).toString("base64"));
  await w.putMany(3, (i) => ({ legacy: values[i] }));
  await w.ship(w.crd(), { steps: [{ drop: { path: "spec.legacy" } }] });
  const last = (await w.secrets()).at(-1);
  const path = `/api/v1/namespaces/${w.namespace}/secrets/${last.metadata.name}`;
  await w.api.mergePatch(path, { data: { part: "AAAA" } });
  expect(await w.run(["restore", "--yes"], 2)).toMatchObject({
    writes: [],
    findings: [{ message: expect.stringContaining("part 2") }],
  });
  await w.api.mergePatch(path, { data: last.data });
  await w.run(["restore", "--yes"]);
  for (const [i, value] of values.entries()) expect((await w.get(`w000${i}`)).spec.legacy === value).toBe(true);
});

scenario("a pruned CRD can be brought back, and an unknown ID is bad input", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  await w.ship([w.crd(), gadgets]);
  await w.ship(gadgets);
  await w.run(["restore", "nothing", "--yes"], 2);
  await w.run(["restore", "--yes"]);
  await w.ship(gadgets);
  expect(await w.fields()).toEqual(["size"]);
});
