import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { repositoryRoot, run } from "../../support/lab.js";

const TMPDIR = mkdtempSync(join(tmpdir(), "crdlift-demo-test-"));
afterAll(() => rmSync(TMPDIR, { recursive: true, force: true }));

test("the demo moves both policies to the new version under their old UIDs, and cleans up", async () => {
  // Pods run as another user.
  chmodSync(TMPDIR, 0o711);
  const { stdout } = await run(join(repositoryRoot, "scripts/demo"), [], { env: { TMPDIR } });
  const storedAt = (version: string) =>
    [...stdout.matchAll(new RegExp(`dev/${version} +uid (\\S+)`, "g"))].map(([, uid]) => uid);
  expect(storedAt("v1alpha1")).toHaveLength(2);
  expect(storedAt("v1")).toEqual(storedAt("v1alpha1"));
  expect(stdout).toMatch(/mig\.gpu\.default +True +Running +1/);
  expect(readdirSync(TMPDIR).filter((name) => !name.startsWith("tsx-"))).toEqual([]);
});
