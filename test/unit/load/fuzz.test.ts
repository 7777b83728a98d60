import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parse } from "yaml";
import { looksLikeCrd, toCrd } from "../../../hooks/src/load/crd.js";
import { parseManifests } from "../../../hooks/src/load/manifest.js";
import { toMigration } from "../../../hooks/src/load/migration.js";
import { readPack, writePack } from "../../../hooks/src/load/pack.js";
import { decode, splitDocuments } from "../../../hooks/src/load/text.js";
import { InputError } from "../../../hooks/src/model/input-error.js";
import { canonical } from "../../../hooks/src/model/json.js";
import { EACH, formatPath, parsePattern } from "../../../hooks/src/model/path.js";
import { crdText, migrationText } from "./samples.js";

const seeded = (numRuns: number) => ({ seed: 20240101, numRuns });
const anyText = fc.string({ unit: "binary", maxLength: 8 });
const piece = fc.oneof(
  anyText,
  fc.constantFrom(..."\n - : ~ [ ] { } & * ! | \" ' # null --- <<: *a &a 1".split(" "), " ", ""),
);

/** The text with a few stretches replaced. */
const damaged = (text: string) =>
  fc
    .array(fc.tuple(fc.nat(text.length), fc.nat(12), piece), { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((now, [at, length, put]) => now.slice(0, at) + put + now.slice(at + length), text));

function readsOrRefuses(read: () => unknown): void {
  try {
    read();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    expect(error.location?.file).toBe("file");
  }
}

const manifestsIn = (text: string) => splitDocuments(decode(Buffer.from(text), "file"), "file").flatMap(parseManifests);

test("any path reads back as it was written", () => {
  const segment = fc.oneof(anyText, fc.string({ maxLength: 4 }), fc.nat(9999), fc.constant(EACH as typeof EACH));
  const property = fc.property(anyText, fc.array(segment), (first, rest) => {
    expect(parsePattern(formatPath([first, ...rest]))).toEqual([first, ...rest]);
  });
  fc.assert(property, seeded(2000));
});

test("any text is a path that survives writing, or a SyntaxError", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab.[]*0\"'\\ u"), maxLength: 12 });
  const property = fc.property(text, (given) => {
    let path;
    try {
      path = parsePattern(given);
    } catch (error) {
      return expect((error as Error).name).toBe("SyntaxError");
    }
    expect(parsePattern(formatPath(path))).toEqual(path);
  });
  fc.assert(property, seeded(5000));
});

test("any CRD comes out of a pack as it went in", () => {
  const property = fc.property(
    fc.oneof(fc.jsonValue(), fc.bigInt(2n ** 53n, 2n ** 63n), fc.constant("\n---\n")),
    (value) => {
      const crd = parse(crdText());
      crd.spec.versions[0].schema.openAPIV3Schema.default = value;
      const { documents } = readPack(Buffer.from(writePack([crd], [])), "file");
      expect(canonical(documents.flatMap(parseManifests).map((manifest) => manifest.value))).toBe(canonical([crd]));
    },
  );
  fc.assert(property, seeded(100));
});

test("a damaged pack is read or refused, and never crashes", () => {
  const pack = writePack([parse(crdText())], [{ path: "a.yaml", sha256: "0" }]);
  const read = (text: string) => readPack(Buffer.from(text), "file").documents.flatMap(parseManifests);
  fc.assert(
    fc.property(damaged(pack), (text) => readsOrRefuses(() => read(text))),
    seeded(1000),
  );
});

test("so is a damaged CRD, and a damaged migration", () => {
  const readCrd = (text: string) =>
    manifestsIn(text).map((manifest) => looksLikeCrd(manifest.value) && toCrd(manifest, {}));
  fc.assert(
    fc.property(damaged(crdText()), (text) => readsOrRefuses(() => readCrd(text))),
    seeded(500),
  );
  const migration = migrationText(
    `move: {from: "spec.a[*].b", to: "spec.a[*].c"}\n    - map: {path: spec.d, values: {a: b}}`,
  );
  fc.assert(
    fc.property(damaged(migration), (text) => readsOrRefuses(() => manifestsIn(text).map(toMigration))),
    seeded(500),
  );
});
