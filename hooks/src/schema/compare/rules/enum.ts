import { quote } from "../../../model/json.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { without } from "../pairs.js";

const CODE = "enum-changed";
const listed = (values: unknown[]): string => quote(values, 200).replace(/^\[|\]$/g, "");

export const enumeration: SchemaRule = {
  keywords: ["enum"],
  compare({ before: { enum: was = [] }, after: { enum: is = [] } }) {
    if (is.length === 0) return was.length === 0 ? [] : [safe(CODE, "is no longer limited to a list of values")];
    if (was.length === 0) return [breaking(CODE, `is now limited to ${listed(is)}`)];
    const [lost, gained] = [without(was, is), without(is, was)];
    const remedy = "Keep the values, or add a migration that maps each to a new one.";
    return [
      ...(lost.length > 0 ? [breaking(CODE, `no longer accepts ${listed(lost)}`, { remedy })] : []),
      ...(gained.length > 0 ? [safe(CODE, `also accepts ${listed(gained)}`)] : []),
    ];
  },
};
