import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parseJson } from "../../../hooks/src/model/json.js";
import { crdlift, exited } from "../../support/cli.js";
import { repositoryRoot, useLab } from "../../support/lab.js";

// What a release stored, stopped between its phases. These files are never regenerated: a new format gets a new folder.
const fixture = (name: string) => join(repositoryRoot, "test/fixtures/formats/v1", name);
const lab = useLab({ apiOnly: true });
const run = async (...args: string[]) => exited(0, await crdlift(lab, [...args, "--release=main"]));
const specs = async () =>
  Object.fromEntries(
    (await lab.etcdGet("/registry/example.com/"))
      .map(({ value }) => parseJson(value))
      .map(({ metadata, spec }) => [metadata.name, spec]),
  );

test("format 1 of the record, the copy digests, the carried list, a migration and both kinds of backup opens whole", async () => {
  await lab.kubectl(["create", "-f", fixture("stored-crd.yaml")]);
  await lab.kubectl(["wait", "--for=condition=Established", "-f", fixture("stored-crd.yaml")]);
  await lab.kubectl(["create", "-f", fixture("stored-objects.yaml")]);
  const shipped = [
    `--crds=${fixture("crd.yaml")}`,
    `--migrations=${fixture("migration.yaml")}`,
    "--resources=/dev/null",
  ];

  const { clusters } = await run("status");
  expect(clusters[0].crds).toMatchObject([{ state: "bridge", owners: [{ release: "main", appVersion: "2.0.0" }] }]);
  const post = await run("upgrade", ...shipped, "--phase=post", "--app-version=2.0.0", "--settle=0s");
  expect(post.findings.map(({ code }) => code)).toEqual(["version-unserved"]);
  expect(await specs()).toEqual({ big: { count: 9007199254740995n } });

  await run("restore", "20261225-064633-c7dc", "--yes");
  expect(await specs()).toEqual({ big: { size: 9007199254740993n }, carried: { size: 1 } });
  const folder = join(lab.dir, "backups");
  cpSync(fixture("backups"), folder, { recursive: true });
  await run("restore", "20261225-064635-8553", "--yes", `--backup-dir=${folder}`);
  expect(await specs()).toEqual({
    big: { size: 9007199254740995n, count: 9007199254740993n },
    carried: { size: 1, count: 1 },
  });
});

test.each(["v1-added-keys", "v2"])(
  "an upgrade that was stored as %s is finished, and undone from its backup",
  async (name) => {
    const [stored, shipped] = [(file) => fixture(`../${name}/${file}`), (file) => fixture(`../rosters/${file}`)];
    await lab.kubectl(["create", "-f", stored("stored-crd.json")]);
    await lab.kubectl(["wait", "--for=condition=Established", "crd/rosters.example.org"]);
    await lab.kubectl(["create", "-f", stored("backup.json")]);
    // A backup knows an object by its UID, which a create would replace.
    const [key, value] = [
      Buffer.from("/registry/example.org/rosters/default/r"),
      readFileSync(stored("stored-object.json")),
    ];
    const body = JSON.stringify({ key: key.toString("base64"), value: value.toString("base64") });
    await fetch(`${lab.etcd}/v3/kv/put`, { method: "POST", body });
    await lab.kubectl(["patch", "roster/r", "--type=merge", '--patch={"spec": {"seconds": 2}}']);
    const specAfter = async (...args: string[]) => {
      exited(0, await crdlift(lab, [...args, "--release=rosters"]));
      return JSON.parse((await lab.kubectl(["get", "roster/r", "--output=json"])).stdout).spec;
    };

    const next = [`--crds=${shipped("new.yaml")}`, `--migrations=${shipped("migration.yaml")}`, "--app-version=2.0.0"];
    expect(await specAfter("upgrade", ...next, "--phase=post")).toEqual({
      millis: 2000,
      tier: "x-tier",
      mode: "Performance",
      rules: [{ name: "a", to: "h" }],
    });
    expect(await specAfter("upgrade", `--crds=${shipped("old.yaml")}`, "--app-version=1.0.0", "--rollback")).toEqual({
      seconds: 2,
      legacy: "x",
      mode: "Fast",
      rules: [{ name: "a", host: "h" }],
    });
    await lab.kubectl(["delete", "crd/rosters.example.org"]);
    await lab.kubectl(["delete", "secrets", "--selector=crdlift.dev/backup"]);
  },
);
