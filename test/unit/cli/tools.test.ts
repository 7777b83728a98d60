import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { program } from "../../support/cli.js";
import { corpusDir, describeWithCorpus } from "../../support/corpus.js";
import { run } from "../../support/lab.js";
import { folderOf } from "../folder.js";
import { crdText, migrationText } from "../load/samples.js";

const crdlift = (args: string[], cwd?: string) =>
  run(process.execPath, [program, ...args], { cwd, allowFailure: true });
const withField = (name: string) => crdText(`{type: object, properties: {${name}: {type: string}}}`);

test("diff exits 1 on a breaking change, and 0 once a migration covers it or it is allowed", async () => {
  const dir = folderOf({
    "old.yaml": withField("host"),
    "new.yaml": withField("hostname"),
    "m.yaml": migrationText("move: {from: spec.host, to: spec.hostname}"),
  });
  const diff = (...flags: string[]) => crdlift(["diff", "old.yaml", "new.yaml", ...flags], dir);
  expect(await diff("--output=markdown")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\| ❌ error \| field-removed \| widgets.example.com \| spec.host \|/),
  });
  const covered = await diff("--migrations=m.yaml", "--output=json");
  expect(covered.code).toBe(0);
  expect(JSON.parse(covered.stdout).counts).toEqual({ breaking: 0, migrated: 1, refused: 0, safe: 0 });
  expect((await diff("--allow=field-removed=widgets.example.com")).code).toBe(0);
});

test("a pack stands for its sources, is the same each time, and is noticed when they change", async () => {
  const dir = folderOf({ "crds/a.yaml": crdText(), "copy.yaml": crdText() });
  const pack = async () => {
    await crdlift(["pack", "crds", "--out=crds"], dir);
    return readFileSync(join(dir, "crds/crds.pack.json"), "utf8");
  };
  const diff = () => crdlift(["diff", "copy.yaml", "crds/crds.pack.json"], dir);
  expect(await pack()).toBe(await pack());
  appendFileSync(join(dir, "crds/a.yaml"), "# edited\n");
  expect(await diff()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is older than its source, crds/a.yaml"),
  });
  rmSync(join(dir, "crds/a.yaml"));
  expect(await diff()).toMatchObject({ code: 0, stdout: "No change.\n" });
});

test("a source that was added since the pack was made is noticed too", async () => {
  const dir = folderOf({ "config/a.yaml": crdText() });
  const diff = () => crdlift(["diff", "config/a.yaml", "chart/crds"], dir);
  await crdlift(["pack", "config", "--out=chart/crds"], dir);
  expect((await diff()).code).toBe(0);
  appendFileSync(join(dir, "config/b.yaml"), crdText(undefined, "gadgets"));
  expect(await diff()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("older than its source, config/b.yaml"),
  });
});

test("doctor --node-root needs no cluster", async () => {
  const root = folderOf({ "var/lib/kubelet/config.yaml": "cgroupDriver: systemd", "etc/docker/daemon.json": "{}" });
  expect(await crdlift(["doctor", "--node-root", root])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("[cgroup-driver-mismatch]"),
  });
});

describeWithCorpus("diff on published CRDs", () => {
  const breaking = async (project: string, ...tags: string[]): Promise<string[]> => {
    const { stdout } = await crdlift([
      "diff",
      ...tags.map((tag) => join(corpusDir, project, tag, "crds")),
      "--output=json",
    ]);
    const findings: Record<string, string>[] = JSON.parse(stdout).findings;
    return findings
      .filter(({ impact }) => impact === "breaking")
      .map(({ code, path, remedy }) => `${code} ${path} ${remedy}`);
  };

  test("a new required field with a default raises no alarm", async () => {
    expect(
      (await breaking("gpu-operator", "v25.10.0", "v26.7.0")).filter((line) => line.startsWith("required")),
    ).toEqual([]);
  });

  test("BackendTLSPolicy's renames are suggested", async () => {
    const said = (await breaking("gateway-api", "v1.0.0", "v1.1.0")).join("\n");
    expect(said).toContain(`{from: spec.targetRef, to: "spec.targetRefs[0]"}`);
    expect(said).toContain("{from: spec.tls, to: spec.validation}");
  });
});
