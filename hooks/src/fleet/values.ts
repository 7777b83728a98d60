import { existsSync } from "node:fs";
import { readValueFile, valuePaths } from "../helm/values.js";
import { digest, sha256 } from "../model/json.js";

export interface FleetValues {
  values?: string[];
  set?: string[];
  ignoreMissingValues?: boolean;
}

const PLACEHOLDER = "{context}";

/** One cluster's `--values` and `--set`, with its context's name filled in. That is asked for only if one of them has a place for it. */
export function valuesFor(context: () => string, { values, set, ignoreMissingValues }: FleetValues): FleetValues {
  const filled = (text: string): string => text.replaceAll(PLACEHOLDER, context);
  const isLeftOut = (path: string): boolean =>
    ignoreMissingValues === true && path.includes(PLACEHOLDER) && !existsSync(filled(path));
  return {
    values: values && valuePaths(values).flatMap((path) => (isLeftOut(path) ? [] : filled(path))),
    set: set?.map(filled),
  };
}

/** Equal for clusters whose values say the same, in whichever files. */
export async function digestOf({ values = [], set }: FleetValues): Promise<string> {
  const files = await Promise.all(values.map(readValueFile));
  return digest([files.map((bytes) => sha256(bytes)), set]);
}
