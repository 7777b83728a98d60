import { locatedSteps, withOrigins, type LocatedStep } from "../authoring/steps.js";
import { withoutBase } from "../convert/object.js";
import { reversed } from "../migration/down.js";
import { migrate, migratorFor, type Migrator } from "../migration/migrate.js";
import { destination, type Shapes, type Step } from "../migration/step.js";
import { up, type Fault, type Run } from "../migration/up.js";
import {
  schemaOf,
  storageVersion,
  usesWebhook,
  versionNamed,
  type Crd,
  type CrdVersion,
  type Schema,
} from "../model/crd.js";
import { childrenIn, equal, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { actionOf, type LoadedMigration } from "../model/migration.js";
import { formatPath, overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import type { Violation } from "../model/violation.js";
import { coerce } from "../schema/coerce.js";
import type { Pair } from "../schema/compare/change.js";
import { mergeSchemas } from "../schema/merge.js";
import { normaliseSchema } from "../schema/normalise.js";
import { compileChecker } from "../schema/validate/checker.js";
import { differences, shown } from "../authoring/differences.js";
import { nodeAt } from "../schema/walk.js";
import type { Problem } from "./problem.js";

/** What becomes of one stored object. */
export interface Outcome {
  /** As the new release reads it. Absent if the object stops the upgrade. */
  result?: KubeObject;
  refusals: string[];
  /** The steps that changed it, or that refused it. */
  reached: Step[];
  problems: Problem[];
}

const CHANGE_CODES: Record<string, string> = {
  type: "field-retyped",
  required: "required-added",
  enum: "enum-changed",
  pattern: "pattern-changed",
  format: "format-changed",
  cel: "cel-changed",
  anyOf: "union-changed",
  oneOf: "union-changed",
  not: "union-changed",
  "x-kubernetes-list-type": "list-type-changed",
  "x-kubernetes-embedded-resource": "embedded-resource-changed",
};

/** One CRD's way from an old release to a new one and back, for one object at a time. */
export class Upgrade {
  readonly crd: string;
  readonly old: Schema;
  readonly target: Schema;
  readonly steps: LocatedStep[];
  readonly types: Pair<{ apiVersion: string; kind: string }>;
  private readonly migrator: Migrator;
  private readonly backwards: Step[];
  private readonly older: Shapes;

  /** Undefined where a webhook gives the steps their objects, in a version that the old release knows nothing of. */
  static between(crds: Pair<Crd>, migrations: readonly LoadedMigration[]): Upgrade | undefined {
    const after = storageVersion(crds.after.spec);
    const isConverted = usesWebhook(crds.after.spec) && crds.before.metadata.name === crds.after.metadata.name;
    const before = isConverted ? versionNamed(crds.before.spec, after.name) : storageVersion(crds.before.spec);
    return before && new Upgrade(crds, { before, after }, migrations);
  }

  private constructor(
    crds: Pair<Crd>,
    private readonly versions: Pair<CrdVersion>,
    migrations: readonly LoadedMigration[],
  ) {
    const typeOf = (side: "before" | "after"): Upgrade["types"]["before"] => {
      const { group, names } = crds[side].spec;
      return { apiVersion: `${group}/${versions[side].name}`, kind: names.kind };
    };
    this.crd = crds.after.metadata.name;
    this.types = { before: typeOf("before"), after: typeOf("after") };
    this.old = normaliseSchema(schemaOf(versions.before));
    this.target = normaliseSchema(schemaOf(versions.after));
    this.steps = locatedSteps(migrations, this.crd);
    const bridge = mergeSchemas(this.old, this.target);
    this.migrator = migratorFor(this.steps, { target: this.target, bridge });
    this.backwards = reversed(this.steps, this.old);
    this.older = { target: this.old, bridge };
  }

  /** The object as the old release would store it, and what it would have against that. */
  admit(manifest: KubeObject): { object: KubeObject; objections: Pick<Violation, "path" | "message">[] } {
    const { object, pruned } = coerce(manifest, this.old);
    const { violations } = compileChecker(this.old, this.versions.before.subresources)(object, "new");
    return {
      object,
      objections: [...violations, ...pruned.map(({ path }) => ({ path, message: "is not in the schema" }))],
    };
  }

  try(object: KubeObject): Outcome {
    const run = up(object, this.steps, this.migrator, { logs: true });
    // Only the merge knows what becomes of an object that already has a value at a step's target.
    const { faults, object: merged } = run.faults.length > 0 ? run : migrate(object, this.migrator);
    const refusals = faults.flatMap((fault) => (fault.kind === "refused" ? [fault] : []));
    if (refusals.length > 0) {
      const reached = refusals.flatMap(({ step }) => step ?? []);
      return { refusals: refusals.map(({ message }) => message), reached, problems: [] };
    }
    if (faults.length > 0) return { refusals: [], reached: [], problems: faults.map((fault) => this.stoppedBy(fault)) };
    const migrated = withoutBase(merged);
    const { object: result, pruned } = coerce(migrated, this.target);
    const invalid = this.invalid(object, result);
    const isMistyped = (path: Path): boolean =>
      invalid.some((one) => one.rule?.startsWith("type") && startsWith(path, one.path));
    const lost = pruned.filter(({ path, value }) => !isMistyped(path) && !this.isEmptied(path, value));
    const problems = [...invalid, ...lost.map(({ path, value }) => this.loss(path, value))];
    // A result that is wrong in itself would only fail these too, for the same reason.
    if (problems.every(({ code }) => code === "unchecked"))
      problems.push(
        ...this.unstable(result),
        ...(equal(run.object, migrated) ? this.notUndone(object, run, result) : []),
      );
    return { result, refusals: [], reached: [...run.applied], problems };
  }

  private stoppedBy(fault: Fault): Problem {
    const { path } = fault;
    if (fault.kind !== "conflict") return { code: "migration-failed", path, message: fault.message, step: fault.step };
    const message = `stops the upgrade where ${formatPath(fault.to)} holds another value`;
    return { code: "migration-conflict", path, message, step: this.writerOf(fault.to) };
  }

  private invalid(input: KubeObject, result: KubeObject): Problem[] {
    const check = compileChecker(this.target, this.versions.after.subresources);
    const { violations, unchecked } = check(result, "stored");
    // A rule that compares an object with its earlier self says nothing of one that is only stored.
    const always = violations.length > 0 ? check(result, "new").violations.map(({ rule }) => rule) : [];
    const problemOf = (code: Problem["code"], { path, keyword, rule, message }: Violation): Problem => {
      // These are reported at or below the field whose rule has changed.
      const reaches = (parent: Path): boolean => {
        const node = nodeAt(this.target, parent);
        if (keyword === "required") return valueAt(input, parent) === undefined;
        if (keyword === "cel")
          return !!node?.["x-kubernetes-validations"]?.some((one) => rule.endsWith(one.rule.trim()));
        return keyword === "x-kubernetes-list-type" && parent.length === path.length - 1;
      };
      const paths = [...path.map((_, depth) => path.slice(0, depth)).filter(reaches), path];
      const causes = paths.map((at) => ({ code: CHANGE_CODES[keyword] ?? "bounds-changed", path: at }));
      return { code, path, message, rule, causes, step: this.writerOf(path) };
    };
    return [
      ...violations.filter(({ rule }) => always.includes(rule)).map((found) => problemOf("object-invalid", found)),
      ...unchecked.filter(({ since }) => !since).map((found) => problemOf("unchecked", found)),
    ];
  }

  private loss(path: Path, value: Json): Problem {
    const causes = [
      { code: "field-removed", path },
      { code: "unknown-fields-changed", path: path.slice(0, -1) },
    ];
    const message = `${shown(value)} has no place in the new schema, and no step takes it`;
    return { code: "migration-loses-value", path, message, causes, step: this.writerOf(path) };
  }

  /** A parent whose fields the steps take loses nothing when it has none. */
  private isEmptied(path: Path, value: Json | undefined): boolean {
    const isParent = this.steps.some((step) => step.vacates && startsWith(step.path, path));
    const isBare = (): boolean => childrenIn(value).every(([key, member]) => this.isEmptied([...path, key], member));
    return isParent && typeof value === "object" && isBare();
  }

  private unstable(result: KubeObject): Problem[] {
    const again = up(result, this.steps, this.migrator);
    const [fault] = again.faults;
    if (fault) {
      const message = `stops a second run: ${fault.kind === "conflict" ? "two values conflict" : fault.message}`;
      return [{ code: "migration-unstable", path: fault.path, message, step: fault.step }];
    }
    const twice = again.applied.size > 0 ? coerce(again.object, this.target).object : result;
    return differences(result, twice).map((path) => {
      const message = `a second run turns ${shown(valueAt(result, path))} into ${shown(valueAt(twice, path))}`;
      return { code: "migration-unstable", path, message, step: this.writerOf(path, [...again.applied]) };
    });
  }

  /** The backup is kept from each move that has a `back`, as it is for an object that has been edited since the upgrade. */
  private notUndone(original: KubeObject, run: Run, result: KubeObject): Problem[] {
    if (run.applied.size === 0) return [];
    const claiming = this.steps.filter(
      ({ id, written }) => actionOf(written)[1].back !== undefined && this.backwards.some((step) => step.id === id),
    );
    const withheld = this.steps.filter(
      ({ kind, path }) => kind === "move" && claiming.some((step) => equal(step.path, path)),
    );
    const saved = run.taken.filter((entry) => !withheld.some(({ id }) => id === entry.step));
    const down = up(result, this.backwards, this.older, { saved });
    const [fault] = down.faults;
    if (fault) {
      const message = `stops a rollback: ${fault.kind === "conflict" ? "two values conflict" : fault.message}`;
      const step = this.steps.find(({ id }) => id === fault.step?.id) ?? this.writerOf(fault.path);
      return [{ code: "rollback-differs", path: fault.path, message, step }];
    }
    const back = coerce(down.object, this.old).object;
    const sourcesOf = (step: LocatedStep): Path[] =>
      run.taken
        .filter((entry) => entry.step === step.id && entry.after !== undefined)
        .flatMap(({ path }) => withOrigins(path, this.steps.slice(0, this.steps.indexOf(step))) as Path[]);
    const problemAt = (path: Path, step?: Step): Problem => {
      const message = `was ${shown(valueAt(original, path))}, and a rollback gives ${shown(valueAt(back, path))}`;
      return { code: "rollback-differs", path, message, step };
    };
    const paths = differences(original, back);
    const wrong = paths.flatMap((path) => {
      const step = claiming.find((one) => sourcesOf(one).some((source) => overlaps(source, path)));
      return step ? [problemAt(path, step)] : [];
    });
    if (wrong.length > 0 || paths.length === 0) return wrong;
    // Elsewhere it is enough that the object means the same, as when the old release reads a move's target too.
    const changed = differences(result, coerce(up(back, this.steps, this.migrator).object, this.target).object);
    return paths
      .filter((path) =>
        changed.some((other) => withOrigins(other, this.steps).some((origin) => overlaps(origin, path))),
      )
      .map((path) =>
        problemAt(
          path,
          this.steps.findLast((step) => overlaps(step.path, path)),
        ),
      );
  }

  /** The step that has the most to do with a path of the result. */
  private writerOf(path: Path, among: readonly Step[] = this.steps): Step | undefined {
    const homeOf = (step: Step): Step["target"] =>
      step.target && destination(step.target, among.slice(among.indexOf(step) + 1));
    const writes = (step: Step): boolean => startsWith(path, homeOf(step) ?? [""]);
    const isNear = (step: Step): boolean => path.length > 1 && overlaps(path, homeOf(step) ?? step.path);
    return among.findLast(writes) ?? among.findLast((step) => step.kind !== "refuse" && isNear(step));
  }
}
