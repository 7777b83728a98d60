import { chartReader } from "../helm/chart-contents.js";
import type { RenderOptions } from "../helm/render.js";
import { parseManifests } from "../load/manifest.js";
import { loadRelease, readSources, type Sources } from "../load/release.js";
import { stepsOf } from "../migration/kinds/index.js";
import { schemaOf, storageVersion, type Crd } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import type { LoadedMigration } from "../model/migration.js";
import { valueAt } from "../model/path.js";
import type { Release } from "../model/release.js";
import { takesDeclared } from "../plan/assess/due-steps.js";
import type { Pair } from "../schema/compare/change.js";
import { parseAllowance, type Allowance } from "./allowance.js";
import { checkPaths } from "./paths.js";
import { CHOICE } from "./scaffold.js";
import { withSteps } from "./steps.js";

export interface ComparisonOptions extends RenderOptions {
  migrations?: string[];
  allow?: string[];
}

/** Two releases, as `diff` and `test` see them. */
export interface Comparison {
  crds: Pair<Crd[]>;
  /** The new release's, with only the steps that have work in this upgrade. */
  migrations: LoadedMigration[];
  /** Whether any of its CRDs has one, due or not. */
  hasMigrations: boolean;
  /** From `--allow`, and from the migrations' own lists of what they leave open. */
  allowed: Allowance[];
  leftOpen: Allowance[];
  findings: Finding[];
}

export const OPEN_ANNOTATION = "crdlift.dev/open";

export async function loadComparison(paths: Pair<string>, options: ComparisonOptions): Promise<Comparison> {
  const allowed = (options.allow ?? []).map((text) => parseAllowance(text));
  const common = { resources: [], tolerateMissingSubcharts: true, readChart: chartReader(options) };
  const before = loadRelease(await readSources({ ...common, crds: [paths.before], migrations: [] }));
  const sources = await readSources({ ...common, crds: [paths.after], migrations: options.migrations ?? [] });
  const after = loadDraft(sources);
  const crds = { before: before.crds.map(({ crd }) => crd), after: after.crds.map(({ crd }) => crd) };
  const due = after.migrations.flatMap((migration) => stillDue(migration, before));
  const { migrations, findings } = checkPaths(crds, due, after.migrations, allowed);
  return {
    crds,
    migrations,
    hasMigrations: after.migrations.some(({ crd }) => crds.after.some(({ metadata }) => metadata.name === crd)),
    allowed,
    leftOpen: leftOpen(sources, migrations),
    findings: [...findings, ...before.findings, ...after.findings],
  };
}

function loadDraft(sources: Sources): Release {
  try {
    return loadRelease(sources);
  } catch (error) {
    if (!(error instanceof InputError) || !error.reason.includes(`.${CHOICE} is not a known key`)) throw error;
    throw new InputError(`a choice has yet to be made: put a step in place of this ${CHOICE}`, error.location);
  }
}

/** Rule 11: a step that the old release ships has run. It is due again only if that release kept the field that it takes away. */
function stillDue(migration: LoadedMigration, old: Release): LoadedMigration[] {
  const shipped = old.migrations.filter(({ crd, name }) => crd === migration.crd && name === migration.name);
  const spec = old.crds.find(({ crd }) => crd.metadata.name === migration.crd)?.crd.spec;
  if (shipped.length === 0 || spec === undefined) return [migration];
  const ids = new Set(stepsOf(shipped).map(({ id }) => id));
  const rest = withSteps(migration, (step) => !ids.has(step.id) || takesDeclared(step, schemaOf(storageVersion(spec))));
  return rest.steps.length > 0 || rest.renamedFrom ? [rest] : [];
}

function leftOpen(sources: Sources, migrations: readonly LoadedMigration[]): Allowance[] {
  const at = ["metadata", "annotations", OPEN_ANNOTATION];
  return sources.migrations.flatMap(parseManifests).flatMap((manifest) => {
    const [text, name, crd] = [at, ["metadata", "name"], ["spec", "crd"]].map((path) => valueAt(manifest.value, path));
    const migration = migrations.find((one) => one.name === name && one.crd === crd);
    if (migration === undefined || text === undefined) return [];
    if (typeof text !== "string") throw manifest.fault(at, "must be text, with CODE or CODE:PATH on each line");
    return (text.match(/[^\s,]+/g) ?? []).map((entry) => {
      return { ...parseAllowance(entry, OPEN_ANNOTATION, manifest.locate(at)), crd: migration.crd, isExact: true };
    });
  });
}
