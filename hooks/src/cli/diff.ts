import { Option, type Command } from "commander";
import { chartReader } from "../helm/chart-contents.js";
import type { RenderOptions } from "../helm/render.js";
import { loadRelease, readSources } from "../load/release.js";
import { stepsOf } from "../migration/kinds/index.js";
import { schemaOf, type Crd } from "../model/crd.js";
import { counted, type Finding, type Severity } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import type { Migration } from "../model/migration.js";
import { formatPath, parsePattern, startsWith, type Pattern } from "../model/path.js";
import type { Report } from "../model/report.js";
import { irreversible, oneWayMoves } from "../plan/rules/migration-irreversible.js";
import type { CrdChange, Impact } from "../schema/compare/change.js";
import { compareCrds } from "../schema/compare/crds.js";
import { hasPlace } from "../schema/walk.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

interface DiffOptions extends CommonOptions, RenderOptions {
  migrations?: string[];
  allow?: string[];
  only?: "breaking";
}

/** Each part that is given must match. A path stands for all that is under it. */
interface Allowance {
  code?: string;
  crd?: string;
  path?: Pattern;
}

const SEVERITIES: Record<Impact, Severity> = { safe: "info", migrated: "info", breaking: "error" };

export function addDiff(program: Command): void {
  withValueFlags(
    defineCommand(
      program,
      "diff <old> <new>",
      "say whether a change to CRDs breaks anybody, without a cluster",
      "crdlift diff released/crds crds --migrations migrations --output markdown",
    ),
  )
    .option("--migrations <path>", "migrations that cover changes; a chart brings its own", repeated(String))
    .option(
      "--allow <code[=crd][:path]>",
      "report these breaking changes as warnings; a path alone will do",
      repeated(String),
    )
    .addOption(new Option("--only <impact>", "leave out the other changes").choices(["breaking"]))
    .action((before: string, after: string, options: DiffOptions) =>
      runCommand(options, () => diff(before, after, options)),
    );
}

async function diff(oldPath: string, newPath: string, options: DiffOptions): Promise<Report> {
  const { migrations = [], only } = options;
  const allow = (options.allow ?? []).map(parseAllowance);
  const common = { resources: [], tolerateMissingSubcharts: true, readChart: chartReader(options) };
  const before = loadRelease(await readSources({ ...common, crds: [oldPath], migrations: [] }));
  const after = loadRelease(await readSources({ ...common, crds: [newPath], migrations }));
  const changes = compareCrds(
    { before: before.crds.map(({ crd }) => crd), after: after.crds.map(({ crd }) => crd) },
    after.migrations,
  );
  const findings = changes.filter(({ impact }) => !only || impact === only).map((change) => toFinding(change, allow));
  const oneWay = only ? [] : before.crds.flatMap(({ crd }) => oneWayFindings(crd, after.migrations));
  const count = (impact: Impact): number => changes.filter((change) => change.impact === impact).length;
  const counts = { breaking: count("breaking"), migrated: count("migrated"), safe: count("safe") };
  const tally = `${counts.breaking} breaking, ${counts.migrated} covered by a migration, ${counts.safe} safe`;
  const isRefused = findings.some(({ severity }) => severity === "error");
  const accepted = changes.length > 0 ? "planned" : "unchanged";
  return {
    status: isRefused ? "refused" : accepted,
    steps: [],
    findings: [...findings, ...oneWay, ...before.findings, ...after.findings],
    summary: changes.length > 0 ? `${counted(changes.length, "change")}: ${tally}.` : "No change.",
    extra: { counts },
  };
}

/** `CODE`, `CODE=CRD`, `CODE=CRD:PATH`, `CODE=PATH`, `CODE:PATH`, `CRD:PATH` or `PATH`. */
function parseAllowance(text: string): Allowance {
  const [, code, rest = ""] = /^(?:(?!(?:spec|status)$)([a-z-]+)(?:[=:]|$))?([^]*)$/.exec(text) ?? [];
  const [, crd, path = ""] = /^(?:(?!(?:spec|status)\b(?!-))([a-z\d.-]+)(?:[=:]|$))?([^]*)$/.exec(rest) ?? [];
  try {
    return { code, crd, path: path === "" && (code ?? crd) ? undefined : parsePattern(path) };
  } catch (error) {
    throw new InputError(`--allow ${text}: the path is not like spec.rules[*].host: ${(error as Error).message}`);
  }
}

function oneWayFindings({ metadata: { name }, spec }: Crd, migrations: readonly Migration[]): Finding[] {
  return oneWayMoves(stepsOf(migrations.filter(({ crd }) => crd === name)))
    .filter(({ path }) => spec.versions.some((version) => hasPlace(schemaOf(version), path)))
    .map((move) => irreversible(name, move, "warning"));
}

function toFinding(change: CrdChange, allow: Allowance[]): Finding & Pick<CrdChange, "impact" | "versions"> {
  const { code, crd, impact, versions, remedy, path = [] } = change;
  const isAllowed =
    impact === "breaking" &&
    allow.some(
      (given) => (given.code ?? code) === code && (given.crd ?? crd) === crd && startsWith(path, given.path ?? []),
    );
  return {
    code,
    severity: isAllowed ? "warning" : SEVERITIES[impact],
    crd,
    path: formatPath(path) || undefined,
    message: versions.length > 0 ? `${change.message} (${versions.join(", ")})` : change.message,
    remedy,
    impact,
    versions,
  };
}
