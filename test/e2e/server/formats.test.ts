import { cpSync } from "node:fs";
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
