import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { tsImport } from "tsx/esm/api";
import "./setup.js";

/** Starts the server that all of `test/api` shares. Jest calls this only if it is about to run one of those tests. */
export default async function startServer() {
  const { startLab, stopLab } = await tsImport("../../../scripts/src/lab/lab.ts", import.meta.url);
  const dir = await mkdtemp(join(tmpdir(), "crdlift-lab-"));
  process.env.CRDLIFT_SHARED_LAB = JSON.stringify(await startLab(dir, { apiOnly: true }));
  globalThis.stopServer = async () => {
    await stopLab(dir);
    if (!process.env.CRDLIFT_LAB_KEEP) await rm(dir, { recursive: true, force: true });
  };
}
