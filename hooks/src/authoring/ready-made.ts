import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isManifestFile, listFolder } from "../load/files.js";
import { gather } from "../load/gather.js";
import { parseManifests } from "../load/manifest.js";
import { looksLikeMigration, toMigration } from "../load/migration.js";
import { checkFit } from "../migration/fit.js";
import { stepsOf } from "../migration/kinds/index.js";
import type { Crd } from "../model/crd.js";
import { shellWord, type Finding } from "../model/finding.js";
import type { LoadedMigration, Migration } from "../model/migration.js";
import { isPattern, parsePattern, startsWith } from "../model/path.js";
import type { Report } from "../model/report.js";
import { firstFew } from "../model/users.js";

const FOLDER = "examples/migrations";

/** What a run has been given. `strangers` are the `group/Kind` of manifests that none of its CRDs has. */
interface Given {
  crds: readonly { crd: Crd }[];
  migrations: readonly Migration[];
  strangers?: ReadonlySet<string>;
}

/** Names the migrations that come with crdlift, where they concern what a report has found. It runs none. */
export async function withReadyMade(report: Report, { crds, migrations, strangers }: Given): Promise<Report> {
  const troubles = report.findings.filter(({ severity, crd }) => severity !== "info" && crd !== undefined);
  const folder = troubles.length > 0 || strangers?.size ? shippedFolder() : undefined;
  const unmigrated = crds
    .map(({ crd }) => crd)
    .filter(({ metadata }) => !migrations.some(({ crd }) => crd === metadata.name));
  if (folder === undefined || unmigrated.length === 0) return report;
  const documents = await gather((await listFolder(folder)).filter(({ name }) => isManifestFile(name)));
  const fitting = new Map<string, Set<string>>();
  for (const crd of unmigrated) {
    const { name } = crd.metadata;
    const shipped = documents
      .filter(({ text }) => text.includes(name))
      .flatMap(parseManifests)
      .filter(({ value }) => looksLikeMigration(value))
      .map(toMigration);
    for (const { location } of shipped.filter((one) => one.crd === name && helps(one, crd, troubles, strangers))) {
      // A project's migrations are in a folder of their own, and are given together.
      const path = dirname(location.file) === folder ? location.file : dirname(location.file);
      fitting.set(path, (fitting.get(path) ?? new Set<string>()).add(name));
    }
  }
  const hints = [...fitting].map(([path, names]): Finding => {
    const message = `crdlift comes with a migration for ${firstFew([...names], 3)}`;
    const remedy = `Read ${join(folder, "README.md")}. To use it, add --migrations ${shellWord(path)}, or --crdlift-migrations for the Helm plugin.`;
    return { code: "migration-available", severity: "info", message, remedy };
  });
  return { ...report, findings: [...report.findings, ...hints] };
}

function shippedFolder(): string | undefined {
  // The program is beside the folder in the plugin and the image, and up to three levels down in a package or a checkout.
  return [".", "..", "../../.."]
    .map((up) => join(import.meta.dirname, up, FOLDER))
    .find((folder) => existsSync(join(folder, "README.md")));
}

function helps(migration: LoadedMigration, crd: Crd, troubles: Finding[], strangers?: ReadonlySet<string>): boolean {
  const { group, names } = crd.spec;
  const former = migration.renamedFrom && { group, kind: names.kind, ...migration.renamedFrom };
  const ends = stepsOf([migration]).flatMap(({ path, target }) => [path, target ?? path]);
  const concerns = ({ crd: name, path = "" }: Finding): boolean =>
    name === migration.crd
      ? isPattern(path) && ends.some((end) => end.length > 1 && startsWith(parsePattern(path), end))
      : name === `${names.plural}.${former?.group}`;
  if (!troubles.some(concerns) && !strangers?.has(`${former?.group}/${former?.kind}`)) return false;
  try {
    checkFit([migration], crd);
    return true;
  } catch {
    return false;
  }
}
