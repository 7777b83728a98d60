import type { CrdVersion } from "../../../model/crd.js";
import { equal } from "../../../model/json.js";
import { safe, type CrdRule } from "../change.js";
import { sharedVersions } from "../pairs.js";

function columnsOf({ additionalPrinterColumns = [] }: CrdVersion): unknown {
  return additionalPrinterColumns.map(({ description, priority, ...column }) => [column, priority ?? 0]);
}

export const columns: CrdRule = {
  fields: ["additionalPrinterColumns"],
  compare: (crds) =>
    sharedVersions(crds)
      .filter(({ before, after }) => !equal(columnsOf(before), columnsOf(after)))
      .map(({ after }) => safe("columns-changed", `the columns that kubectl prints for ${after.name} change`)),
};
