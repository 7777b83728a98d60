import { closestMatch } from "leven";
import { checkFit } from "../migration/fit.js";
import { destination, isMove, type Step } from "../migration/step.js";
import { schemaOf, type Crd, type Schema } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { formatLocation, InputError } from "../model/input-error.js";
import type { LoadedMigration } from "../model/migration.js";
import { formatPath, overlaps, startsWith, type Pattern } from "../model/path.js";
import type { Pair } from "../schema/compare/change.js";
import { compareCrds, predecessorsOf } from "../schema/compare/crds.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { allows, type Allowance } from "./allowance.js";
import { locatedSteps, pathsRead, withOrigins, withSteps, type LocatedStep } from "./steps.js";

const CODE = "path-unknown";

/** A step that names a path which neither release has. */
interface Stray {
  step: LocatedStep;
  path: Pattern;
  /** A field that is spelt nearly the same. */
  meant?: Pattern;
}

/** Finds the paths that are in neither schema. Each is misspelt, or its step is an earlier release's, and is left out. */
export function checkPaths(
  crds: Pair<Crd[]>,
  due: readonly LoadedMigration[],
  all: readonly LoadedMigration[],
  allowed: readonly Allowance[],
): { migrations: LoadedMigration[]; findings: Finding[] } {
  const earlier = new Set<string>();
  const findings = crds.after.flatMap((after) => {
    const crd = after.metadata.name;
    const [steps, olds] = [locatedSteps(due, crd), predecessorsOf(after, crds.before, due)];
    if (steps.length === 0) return [];
    const sides = new Sides(olds, after, steps);
    const strays = steps.flatMap((step) => sides.strayOf(step) ?? []);
    const found = strays.map((stray): Finding => {
      const { step, path, meant } = stray;
      const at = { code: CODE, crd, object: formatLocation(step.location), path: formatPath(path) };
      if (sides.isEarlier(stray, strays) || allows(allowed, CODE, crd, path)) {
        if (path === step.path) earlier.add(`${crd} ${step.id}`);
        return {
          ...at,
          severity: "info",
          message: "is in neither schema, so its step is taken for an earlier release's",
        };
      }
      const message = `is in neither schema${meant ? `; did you mean ${formatPath(meant)}?` : ""}`;
      const remedy = `Correct the path. If the step is an earlier release's, give the old chart as OLD, or --allow ${CODE}:PATH.`;
      return { ...at, severity: "error", message, remedy };
    });
    return [...found, ...resultsUnplaced(after, all)];
  });
  const migrations = due.map((one) => withSteps(one, ({ id }) => !earlier.has(`${one.crd} ${id}`)));
  return { migrations, findings: [...findings, ...due.flatMap((one) => crdUnknown(one, crds))] };
}

class Sides {
  private readonly before: Schema[];
  private readonly after: Schema[];
  private broken?: Pattern[];

  constructor(
    private readonly olds: Crd[],
    private readonly crd: Crd,
    private readonly steps: LocatedStep[],
  ) {
    this.before = olds.flatMap(({ spec }) => spec.versions.map(schemaOf));
    this.after = crd.spec.versions.map(schemaOf);
  }

  strayOf(step: LocatedStep): Stray | undefined {
    const earlier = this.steps.slice(0, this.steps.indexOf(step));
    const isKnown = (path: Pattern): boolean =>
      isIn(this.after, path) ||
      withOrigins(path, earlier).some((origin) => isIn(this.before, origin)) ||
      earlier.some(({ creates, target }) => creates && target && overlaps(path, target));
    // Where a `set` or a `default` may write is for checkFit to say.
    const path = [...(step.creates ? [] : [step.path]), ...pathsRead(step)]
      .filter((one) => !(step.creates && startsWith(one, step.path)))
      .find((one) => !isKnown(one));
    return path && { step, path, meant: this.nearest(path, earlier) };
  }

  /** A chart keeps its old migrations, so that users can skip a release. Plain CRD files don't say which those are. */
  isEarlier({ step, meant }: Stray, strays: Stray[]): boolean {
    if (this.before.length === 0) return true;
    if (meant && !isIn(this.after, meant)) return false;
    const own = this.steps.filter(({ migration }) => migration === step.migration);
    const isGone = (one: Step): boolean => strays.some(({ path }) => path === one.path);
    const firstAtWork = own.findIndex((one) => this.isAtWork(one));
    if (firstAtWork < 0)
      return own.some((one) => one.vacates && isGone(one)) || (!meant && this.steps.at(-1) !== own.at(-1));
    // Steps may have been added to an old file. Its old ones end with a move whose result the old release has.
    const hasLanded = (one: LocatedStep): boolean =>
      isMove(one) && isGone(one) && [one.target, this.homeOf(one)].some((path) => isIn(this.before, path));
    return own.slice(own.indexOf(step), firstAtWork).some(hasLanded);
  }

  /** Whether a step concerns something that these two releases differ in. */
  private isAtWork({ path, target }: Step): boolean {
    this.broken ??= this.olds
      .flatMap((old) => compareCrds({ before: [{ ...old, metadata: this.crd.metadata }], after: [this.crd] }))
      .flatMap((change) => (change.impact === "breaking" && change.path ? [change.path] : []));
    const isNew = target !== undefined && isIn(this.after, target) && !isIn(this.before, target);
    return isNew || (isIn(this.before, path) && this.broken.some((other) => overlaps(other, path)));
  }

  private homeOf(step: LocatedStep & { target: Pattern }): Pattern {
    return destination(step.target, this.steps.slice(this.steps.indexOf(step) + 1)) ?? step.target;
  }

  private nearest(path: Pattern, earlier: readonly Step[]): Pattern | undefined {
    const schemas = [...this.before, ...this.after];
    for (const spelt of withOrigins(path, earlier).reverse()) {
      const depth = spelt.findIndex((_, i) => !isIn(schemas, spelt.slice(0, i + 1)));
      const [parent, name] = [spelt.slice(0, depth), spelt[depth]];
      if (typeof name !== "string") continue;
      const names = schemas.flatMap((schema) => Object.keys(nodeAt(schema, parent)?.properties ?? {}));
      const guess = closestMatch(name, names, { maxDistance: Math.min(2, name.length >> 1) });
      if (guess !== undefined) return spelt.with(depth, guess);
    }
    return undefined;
  }
}

function isIn(schemas: readonly Schema[], path: Pattern): boolean {
  return schemas.some((schema) => hasPlace(schema, path));
}

/** An upgrade would stop at this too, whichever release the step came with. */
function resultsUnplaced(crd: Crd, migrations: readonly LoadedMigration[]): Finding[] {
  const { name } = crd.metadata;
  try {
    checkFit(
      migrations.filter((migration) => migration.crd === name),
      crd,
    );
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const object = error.location && formatLocation(error.location);
    return [{ code: CODE, severity: "error", crd: name, object, message: error.reason }];
  }
}

function crdUnknown({ crd, location }: LoadedMigration, { before, after }: Pair<Crd[]>): Finding[] {
  const names = after.map(({ metadata }) => metadata.name);
  if (names.includes(crd)) return [];
  const meant = before.some(({ metadata }) => metadata.name === crd)
    ? undefined
    : closestMatch(crd, names, { maxDistance: 2 });
  const message = `is not in the new release, so this migration does nothing${meant ? `; did you mean ${meant}?` : ""}`;
  return [
    { code: "migration-unused", severity: meant ? "error" : "warning", crd, object: formatLocation(location), message },
  ];
}
