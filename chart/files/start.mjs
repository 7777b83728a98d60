// The chart carries the operator compressed, because Helm stores it twice in a Secret of limited size.
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";

const program = join(tmpdir(), "operator.mjs");
writeFileSync(program, brotliDecompressSync(readFileSync(join(import.meta.dirname, "operator.js.br"))));
await import(program);
