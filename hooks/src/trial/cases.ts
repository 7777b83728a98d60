import { filesAt } from "../convert/files.js";
import { gather } from "../load/gather.js";
import { parseManifests } from "../load/manifest.js";
import { schemaFault } from "../load/schema-fault.js";
import type { Finding } from "../model/finding.js";
import { formatLocation, InputError, type Location } from "../model/input-error.js";
import { isObject, quote, type Json } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import { formatPath, valueAt, type Path } from "../model/path.js";
import { coerce } from "../schema/coerce.js";
import { validateCases, type WrittenCase } from "./cases-validators.js";
import { differences, shown } from "../authoring/differences.js";
import type { Problem } from "./problem.js";
import type { Tally } from "./search.js";
import type { Upgrade } from "./upgrade.js";

export type Case = WrittenCase & { location: Location };
type Mismatch = { path?: Path; message: string };

/** Migrations in the same folder are passed over. Anything else has to be cases, so that none is skipped for a typing error. */
export async function loadCases(paths: readonly string[]): Promise<Case[]> {
  const manifests = (await gather(await filesAt(paths))).flatMap(parseManifests);
  const cases = manifests
    .filter(({ value }) => valueAt(value, ["kind"]) !== "Migration")
    .flatMap((manifest) => {
      const value: unknown = manifest.value;
      if (!validateCases(value)) throw schemaFault(manifest, validateCases.errors);
      return value.cases.map((written, i) => ({ ...written, location: manifest.locate(["cases", i]) }));
    });
  if (paths.length > 0 && cases.length === 0)
    throw new InputError("holds no MigrationCases", { file: paths.join(", ") });
  return cases;
}

export function isFor({ input }: Case, { types: { before } }: Upgrade): boolean {
  return (
    input.kind === before.kind && splitApiVersion(input.apiVersion).group === splitApiVersion(before.apiVersion).group
  );
}

/** A case gets every check that a generated object gets, too. */
export function tryCase(one: Case, upgrade: Upgrade, tally: Tally, matters: (problem: Problem) => boolean): Finding[] {
  return mismatches(one, upgrade, tally, matters).map((mismatch) => caseFailed(one, mismatch, upgrade.crd));
}

export function caseFailed({ name, location }: Case, { path = [], message }: Mismatch, crd?: string): Finding {
  const object = `${formatLocation(location)} (${name})`;
  return { code: "case-failed", severity: "error", crd, object, path: formatPath(path) || undefined, message };
}

function mismatches(one: Case, upgrade: Upgrade, tally: Tally, matters: (problem: Problem) => boolean): Mismatch[] {
  const { input, expected, refused } = one;
  const { object, objections } = upgrade.admit({ ...input, metadata: named(input.metadata, "example") });
  if (objections.length > 0)
    return objections.map(({ path, message }) => ({
      path,
      message: `the old release would not take the input: ${message}`,
    }));
  const outcome = upgrade.try(object);
  tally.add(outcome);
  const { result, refusals, problems } = outcome;
  const spaced = (text: string): string => text.trim().replace(/\s+/g, " ");
  if (refusals.some((message) => refused !== undefined && spaced(message).includes(spaced(refused)))) return [];
  if (refusals.length > 0)
    return [{ message: `is refused${refused === undefined ? "" : ", but in other words"}: ${refusals.join(" ")}` }];
  const faults = problems.filter((problem) => !result || (problem.code !== "unchecked" && matters(problem)));
  if (result === undefined) return faults;
  if (expected === undefined) return [{ message: `is not refused, with ${quote(refused)} or otherwise` }];

  const metadata =
    expected.metadata === undefined
      ? object.metadata
      : named(expected.metadata, object.metadata.name, object.metadata.namespace);
  const { object: wanted, pruned } = coerce({ ...upgrade.types.after, ...expected, metadata }, upgrade.target);
  const given = { ...result, ...upgrade.types.after };
  return [
    ...pruned.map(({ path }) => ({ path, message: "is expected, but is not in the new schema" })),
    ...differences(wanted, given).map((path) => {
      return { path, message: `is ${shown(valueAt(given, path))}, and ${shown(valueAt(wanted, path))} is expected` };
    }),
    ...faults,
  ];
}

function named(metadata: Json | undefined, name?: string, namespace?: string): KubeObject["metadata"] {
  return { name, namespace, ...(isObject(metadata) ? metadata : {}) } as KubeObject["metadata"];
}
