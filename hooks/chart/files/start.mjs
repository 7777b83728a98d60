// Joins the pieces that the chart cut its files into, then runs crdlift with this process's arguments.
import console from "node:console";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { brotliDecompressSync } from "node:zlib";

const {
  CRDLIFT_WORK_DIR: work,
  CRDLIFT_PROGRAM: program,
  CRDLIFT_PAYLOAD_DIR: payload = import.meta.dirname,
} = process.env;

process.on("uncaughtException", (error) => {
  console.error(error);
  process.exit(3);
});

const read = (key) => readFileSync(join(payload, key));
const indexes = readdirSync(payload).filter((key) => key.endsWith(".index"));
// Where two name one file, the later one wins.
for (const index of indexes.sort()) {
  for (const [path, keys] of Object.entries(JSON.parse(read(index)))) {
    mkdirSync(dirname(join(work, path)), { recursive: true });
    writeFileSync(join(work, path), "");
    for (const key of keys) writeFileSync(join(work, path), read(key), { flag: "a" });
  }
}

const unpacked = join(work, "crdlift.mjs");
if (!program) writeFileSync(unpacked, brotliDecompressSync(readFileSync(join(work, "crdlift.js.br"))));
await import(program ?? unpacked);
