import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { describe, test } from "@jest/globals";

/** Published CRD histories, as `PROJECT/TAG/crds/` and `PROJECT/TAG/objects.yaml`. They are not in this repository. */
export const corpusDir = resolve(process.env.CRDLIFT_CORPUS ?? resolve(import.meta.dirname, "../../../shared/corpus"));

/** Jest still runs the body of a skipped block, so an absent corpus gets an empty one. */
export function describeWithCorpus(name: string, body: () => void): void {
  if (existsSync(corpusDir)) return describe(name, body);
  process.stderr.write(`Skipping "${name}": no corpus at ${corpusDir}. Set CRDLIFT_CORPUS to run it.\n`);
  describe(name, () => test.skip("needs the corpus", () => undefined));
}
