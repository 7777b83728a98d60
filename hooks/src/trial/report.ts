import { stringify } from "yaml";
import { allows } from "../authoring/allowance.js";
import { OPEN_ANNOTATION, type Comparison } from "../authoring/releases.js";
import { describeStep, locatedSteps } from "../authoring/steps.js";
import { backupTable, changeFinding, verdictOn } from "../authoring/verdict.js";
import { counted, hasError, type Finding } from "../model/finding.js";
import { formatLocation, InputError, type Location } from "../model/input-error.js";
import { anyIndex, formatPath, startsWith } from "../model/path.js";
import type { Report, Table } from "../model/report.js";
import type { CrdChange } from "../schema/compare/change.js";
import { predecessorsOf } from "../schema/compare/crds.js";
import { YAML_STYLE } from "../schema/validate/cel/documents.js";
import { caseFailed, isFor, tryCase, type Case } from "./cases.js";
import type { Problem } from "./problem.js";
import { search, Tally, type Counterexample } from "./search.js";
import { Upgrade } from "./upgrade.js";

const REMEDIES: Record<Problem["code"], string> = {
  "migration-failed":
    "Guard the expression with has() or .?, give the step a `when`, or refuse such objects before it.",
  "migration-conflict": "If one of the two should win, give the step an onConflict.",
  "migration-loses-value": "Add a step that moves, drops or refuses it.",
  "object-invalid": "Add or correct a step, or refuse such objects.",
  "migration-unstable":
    "Let no step act on what the steps have made. A value that is computed in place may need a new name.",
  "rollback-differs":
    "Correct the step's `back`. If none can give the value back, leave it out, and a rollback uses the backup.",
  unchecked: "Only an API server can tell whether the result passes.",
};
/** These stop no upgrade unless an object is so, and lose nothing. */
const WARNINGS: Problem["code"][] = ["migration-conflict", "unchecked"];

interface Tested {
  crd: string;
  tally: Tally;
  steps: (Location & { migration: string; step: string; objects: number })[];
  findings: Finding[];
}

export function testMigrations(comparison: Comparison, cases: readonly Case[], seed: number): Report {
  const { crds, migrations } = comparison;
  const verdict = verdictOn(comparison);
  const upgrades = crds.after.flatMap((after) =>
    predecessorsOf(after, crds.before, migrations).flatMap(
      (before) => Upgrade.between({ before, after }, migrations) ?? [],
    ),
  );
  const names = crds.after
    .map(({ metadata }) => metadata.name)
    .filter(
      (name) =>
        migrations.some(({ crd }) => crd === name) ||
        upgrades.some((upgrade) => upgrade.crd === name && cases.some((one) => isFor(one, upgrade))),
    );
  if (!comparison.hasMigrations && cases.length === 0 && !hasError(comparison.findings))
    throw new InputError("there is no migration for the new release's CRDs to test; give --migrations PATH");
  const tested = names.map((crd) => {
    const own = upgrades.filter((upgrade) => upgrade.crd === crd);
    return testCrd(crd, own, comparison, verdict.changes, cases, seed);
  });
  const allowed = [...comparison.allowed, ...comparison.leftOpen];
  const open = verdict.changes.filter(({ impact }) => impact === "breaking");
  const findings = [
    ...open.map((change) => {
      const finding = changeFinding({ ...change, message: `open: ${change.message}` }, "warning");
      return allows(allowed, change.code, change.crd, change.path)
        ? { ...finding, severity: "info" as const, remedy: undefined }
        : finding;
    }),
    ...unionsAssumed(verdict.changes),
    ...comparison.findings,
    ...tested.flatMap((one) => one.findings),
    ...cases
      .filter((one) => !upgrades.some((upgrade) => isFor(one, upgrade)))
      .map((one) =>
        caseFailed(one, { message: `no CRD in both releases has ${one.input.apiVersion} ${one.input.kind}` }),
      ),
  ];
  const steps = tested.flatMap(({ crd, steps }) => steps.map((step) => ({ crd, ...step })));
  const objects = tested.reduce((sum, { tally }) => sum + tally.objects, 0);
  const faults = findings.filter(({ severity }) => severity === "error").length;
  const tried = `${counted(objects, "object")} (seed ${seed}${cases.length > 0 ? `, ${counted(cases.length, "case")}` : ""})`;
  const reached = `${steps.filter((step) => step.objects > 0).length} of ${counted(steps.length, "step")} tested`;
  return {
    status: faults > 0 ? "refused" : "done",
    steps: [],
    findings,
    tables: [...tested.filter((one) => one.steps.length > 0).map(stepTable), ...backupTable(verdict)],
    summary: `${faults > 0 ? counted(faults, "fault") : "No fault"} in ${tried}; ${reached}. ${verdict.tally}`,
    extra: {
      seed,
      objects,
      cases: cases.length,
      reached: steps,
      counts: verdict.counts,
      fromBackup: verdict.fromBackup,
    },
  };
}

function testCrd(
  crd: string,
  upgrades: Upgrade[],
  { migrations, allowed, leftOpen }: Comparison,
  changes: CrdChange[],
  cases: readonly Case[],
  seed: number,
): Tested {
  const assumed = changes.flatMap((change) =>
    change.crd === crd && change.goesWith && change.path ? [change.path] : [],
  );
  const matters = ({ code, path, causes = [] }: Problem): boolean =>
    ![{ code, path }, ...causes].some((cause) => allows([...allowed, ...leftOpen], cause.code, crd, cause.path)) &&
    !(code === "migration-loses-value" && assumed.some((field) => startsWith(path, field)));
  const [tally, located] = [new Tally(), locatedSteps(migrations, crd)];
  const home = migrations.findLast((migration) => migration.crd === crd)?.location;
  const findings = upgrades.flatMap((upgrade) => [
    ...cases.filter((one) => isFor(one, upgrade)).flatMap((one) => tryCase(one, upgrade, tally, matters)),
    ...(home ? search(upgrade, seed, tally, matters) : []).map((found) =>
      faultFinding(crd, found, located.find(({ id }) => id === found.problem.step?.id)?.location ?? home),
    ),
  ]);
  const steps = located.map((step) => {
    const { location, migration, id } = step;
    return { ...location, migration, step: describeStep(step), objects: tally.reached.get(id) ?? 0 };
  });
  const remedy =
    upgrades.length > 0
      ? "Check its path and its `when`, and add a case that reaches it."
      : "The old release lacks this CRD, or the version in which a conversion webhook hands its objects to the steps.";
  for (const { step, objects, ...location } of steps) {
    if (objects > 0) continue;
    const message = `${step} is not tested: no object got through it`;
    findings.push({
      code: "step-untested",
      severity: "warning",
      crd,
      object: formatLocation(location),
      message,
      remedy,
    });
  }
  return { crd, tally, steps, findings };
}

function faultFinding(crd: string, { problem, object }: Counterexample, location: Location | undefined): Finding {
  const { code, path, message, causes: [cause] = [] } = problem;
  const text = stringify(object, {
    ...YAML_STYLE,
    collectionStyle: "flow",
    flowCollectionPadding: false,
    directives: false,
  });
  const entry = cause && [cause.code, formatPath(anyIndex(cause.path))].filter(Boolean).join(":");
  const leave =
    entry && code !== "unchecked"
      ? [`To leave it open, list ${entry} in the migration's annotation ${OPEN_ANNOTATION}.`]
      : [];
  const finding: Finding = {
    code,
    severity: WARNINGS.includes(code) ? "warning" : "error",
    crd,
    object: location && formatLocation(location),
    path: formatPath(path) || undefined,
    message,
    remedy: [`For: ${text.trim()}`, [REMEDIES[code], ...leave].join(" ")].join("\n"),
  };
  return Object.assign(finding, { example: object });
}

/** The one thing that the verdict assumes, for the author to check. */
function unionsAssumed(changes: readonly CrdChange[]): Finding[] {
  const unions = new Map<string, Finding>();
  for (const { crd, goesWith, path = [] } of changes) {
    if (goesWith === undefined) continue;
    const [at, field] = [formatPath(goesWith), String(path.at(-1))];
    const earlier = unions.get(`${crd} ${at}`)?.message;
    const message = earlier
      ? `${earlier}, ${field}`
      : `these fields are taken to be set only with a value that goes: ${field}`;
    const remedy = "If a value that stays uses one of them, give that field a step of its own.";
    unions.set(`${crd} ${at}`, { code: "union-assumed", severity: "warning", crd, path: at, message, remedy });
  }
  return [...unions.values()];
}

function stepTable({ crd, tally, steps }: Tested): Table {
  return {
    title: `${crd}: ${counted(tally.objects, "object")}, ${tally.refused} refused`,
    headings: ["OBJECTS", "AT", "STEP"],
    rows: steps.map((step) => [String(step.objects), formatLocation(step), step.step]),
  };
}
