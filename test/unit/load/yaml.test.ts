import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parse, stringify } from "yaml";
import { splitDocuments } from "../../../hooks/src/load/text.js";
import { lineFinder, parseYaml } from "../../../hooks/src/load/yaml.js";
import { canonical } from "../../../hooks/src/model/json.js";
import { corpusDir, describeWithCorpus } from "../../support/corpus.js";
import { isFull } from "../../support/full.js";

const source = (text: string) => ({ file: "a", line: 1, text });
const read = (text: string) => parseYaml(source(text));

test("whatever another library writes reads back, in any style", () => {
  const text = fc
    .array(fc.constantFrom("word", " ", " ", "\n", "'", ": ", " #", "-", "é"), { maxLength: 12 })
    .map((parts) => `w${parts.join("")}w`);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constant(null),
      text,
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("a", "b", "c d"), tie("value")),
    ),
  }));
  for (const [i, root] of fc.sample(fc.record({ a: value }), { seed: 15, numRuns: 3_000 }).entries()) {
    const style = { lineWidth: 24, singleQuote: i % 3 === 0, indentSeq: i % 2 === 0, nullStr: i % 5 ? "" : "~" };
    const written = stringify(root, { ...style, collectionStyle: i % 5 ? "any" : "flow" });
    // That library doesn't always write what it was given, so its own reading is the measure.
    expect([written, canonical(read(written))]).toEqual([written, canonical(parse(written))]);
  }
});

test("each use of an alias is a copy of its own", () => {
  const { a, b } = read("a: &x {list: [1]}\nb: *x\n") as Record<string, { list: number[] }>;
  expect(b).toEqual(a);
  expect(b.list).not.toBe(a.list);
});

test.each([
  ["a: &x [*x]\n", "inside its own anchor"],
  ["? [a]\n: 1\n", "a key is a list or a map"],
  ["~: 1\n", "a key is empty or null"],
  ["a: .inf\n", "JSON has no infinity"],
  ["<<: [[a]]\n", "needs a map or a list of maps"],
  [`a: ${"[".repeat(201)}${"]".repeat(201)}\n`, "nested more than 200"],
])("%j is refused", (text, reason) => expect(() => read(text)).toThrow(reason));

test("a path's line is found, or that of as much of it as exists", () => {
  const find = lineFinder(source("a:\n  - x\n  - b: 1\n    # c\n    d: {e: 1,\n      f: 2}\ng:\nh: 1\n"));
  const paths = [["a", 0], ["a", 1, "d"], ["a", 1, "d", "f"], ["a", 1, "absent", "b"], ["h"]];
  expect(paths.map(find)).toEqual([2, 5, 6, 3, 8]);
});

describeWithCorpus("published CRDs", () => {
  test("are read as another library reads them", () => {
    const files = readdirSync(corpusDir, { recursive: true }).filter(
      (file) => /crds\/.*\.yaml$/.test(file) && (isFull || file.startsWith("gpu-operator/v26")),
    );
    const documents = files.flatMap((file) => splitDocuments(readFileSync(join(corpusDir, file), "utf8"), file));
    expect(documents.length).toBeGreaterThan(0);
    for (const { text } of documents) expect(canonical(read(text))).toBe(canonical(parse(text)));
  });
});
