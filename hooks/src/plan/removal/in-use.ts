import { shellWord, type Finding } from "../../model/finding.js";
import { formatPath, overlaps, type Pattern } from "../../model/path.js";
import type { CrdRecord } from "../../model/record.js";
import type { Settings } from "../../model/settings.js";
import { firstUser, listUsers } from "../../model/users.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { hasPlace } from "../../schema/walk.js";
import { hiddenRevisions, olderOwnersClaim, revisionsClaim } from "./claims.js";
import { convertCommand } from "../fences/choose.js";
import type { PlanContext } from "../context.js";
import { droppedVersions } from "../assess/crd-upgrade.js";
import { olderOwners } from "../assess/older-owners.js";
import { cleared, decideRemoval, type Hold, type Verdict } from "./gate.js";
import type { ScannedCrd } from "../objects/types.js";

/** Rule 3: what the release drops and the CRD keeps, and whether all the rest may go. */
export interface InUse {
  fields: Pattern[];
  versions: string[];
  rest: Verdict;
  findings: Finding[];
  recorded: CrdRecord["kept"];
}

const MOST_RECORDED = 50;

export function inUse(crd: ScannedCrd, context: PlanContext): InUse {
  const { name } = crd.upgrade;
  const fields = fieldClaims(crd).map(({ path, claims }) => ({ path, verdict: decideRemoval(claims) }));
  const versions = droppedVersions(crd.upgrade).map((version) => {
    return { version, verdict: decideRemoval(versionClaims(crd, version, context)) };
  });
  const holds = (verdict: Verdict): Hold[] => (verdict.kind === "keep" ? verdict.holds : []);
  const finding = (code: string, { object, remedy }: Hold, message: string, path?: Pattern): Finding => {
    return { code, severity: "warning", crd: name, object, path: path && formatPath(path), message, remedy };
  };
  const claimants = (verdict: Verdict): string[] => [...new Set(holds(verdict).flatMap((at) => at.claimants ?? []))];
  const keptVersions = versions.filter(({ verdict }) => verdict.kind === "keep");
  const keptFields = fields.filter(({ verdict }) => verdict.kind === "keep");
  const recorded = [
    ...keptVersions.map(({ version, verdict }) => ({ version, for: claimants(verdict).sort() })),
    ...keptFields
      .map(({ path, verdict }) => ({ field: formatPath(path), for: claimants(verdict).sort() }))
      .sort((a, b) => (a.field < b.field ? -1 : 1)),
  ];
  const leaving = versions.flatMap(({ verdict }) => (verdict.kind === "remove" ? verdict.evidence.map(cleared) : []));
  return {
    fields: keptFields.map(({ path }) => path),
    versions: keptVersions.map(({ version }) => version),
    rest: decideRemoval([objectsClaim(crd), ...leaving]),
    findings: [
      ...versions.flatMap(({ version, verdict }) =>
        holds(verdict).map((hold) => finding("version-in-use", hold, `${version} stays served: ${hold.description}`)),
      ),
      ...fields.flatMap(({ path, verdict }) =>
        holds(verdict).map((hold) =>
          finding("field-in-use", hold, `stays in the schema, as ${hold.description}`, path),
        ),
      ),
    ],
    recorded: recorded.length > 0 ? recorded.slice(0, MOST_RECORDED) : undefined,
  };
}

/** A 404 on a list never means empty, and objects that were not read may use anything. */
export function objectsClaim({ upgrade: { view }, scan, unreadable }: ScannedCrd): Hold {
  const unknown = (description: string): Hold => ({ whose: "unknown", description });
  if (view === undefined) return unknown("no version is served");
  if (unreadable !== undefined) return unknown(unreadable);
  if (view.narrows && view.target === undefined) return unknown(`${view.version} is not shipped, and needs converting`);
  if (view.needs === "nothing") return cleared("the new schema takes all that is stored");
  return scan ? cleared(`none of the ${scan.total} objects uses what goes`) : unknown("they have not been read");
}

function fieldClaims({ upgrade, scan }: ScannedCrd): { path: Pattern; claims: Hold[] }[] {
  const isMigrated = (path: Pattern): boolean => upgrade.due.some(({ step }) => overlaps(step.path, path));
  const set = (scan?.fieldsInUse ?? []).map((users) => {
    const claim: Hold = {
      whose: "another",
      description: `it is set by ${listUsers(users)}`,
      object: firstUser(users),
      remedy: isMigrated(users.path)
        ? `A later run removes it, once their manifests have the new shape:\n${convertCommand(upgrade)}`
        : `Remove it from those objects and their sources, or add a migration. A later run then removes it. To find it in manifests:\n${convertCommand(upgrade, "--check")}`,
      claimants: users.deployers,
    };
    return { path: users.path, claims: [claim] };
  });
  const older = olderOwners(upgrade);
  const { old, target, migrator } = upgrade.view ?? {};
  if (older.length === 0 || !old || !target) return set;
  const dropped = fieldsOnlyIn(old, target, true);
  // The older operator goes on writing the values that a step changes in place, too.
  const changed = (migrator?.steps ?? [])
    .filter(({ kind }) => kind !== "default" && kind !== "refuse")
    .filter(({ kind, path }) => kind !== "set" || migrator?.shared?.some((other) => overlaps(other, path)) !== false)
    .map(({ path }) => path)
    .filter((path) => path[0] !== "metadata" && hasPlace(old, path) && !dropped.some((other) => overlaps(other, path)));
  return [...set, ...[...dropped, ...changed].map((path) => ({ path, claims: [olderOwnersClaim(older)] }))];
}

function versionClaims(crd: ScannedCrd, version: string, context: PlanContext): Hold[] {
  const { upgrade, scan } = crd;
  const { observed } = context;
  // Served, it would only fail, or show objects unconverted.
  if (upgrade.conversion.unconvertible.includes(version))
    return [cleared(`nothing can convert to ${version} any more`)];
  const users = scan?.versionsInUse.get(version);
  const senders: Hold = users
    ? {
        whose: "another",
        description: `another deployer sends ${listUsers(users)} at it`,
        object: firstUser(users),
        remedy: `A later run removes it, once those manifests have a newer apiVersion:\n${convertCommand(upgrade)}`,
        claimants: users.deployers,
      }
    : cleared(`no other deployer sends an object at ${version}`);
  // Helm has deployed one of the objects for this release, so it keeps revisions somewhere.
  const isHidden = scan?.hasHelmObjects && !observed.self.helm?.storage;
  const revisions = isHidden
    ? hiddenRevisions(observed, "name it")
    : revisionsClaim(observed, upgrade.live.spec, version);
  return [senders, revisions, olderOwnersClaim(olderOwners(upgrade)), ...clientClaims(crd, version, context)];
}

/** Why a version may go although crdlift can't look for its users, if it may. */
export function whyNoLookIsNeeded(
  { upgrade, scan }: ScannedCrd,
  version: string,
  { retired }: Settings,
): string | undefined {
  const name = `${upgrade.name}/${version}`;
  if (retired?.includes(name)) return `${name} is retired`;
  return scan?.total === 0 ? "the CRD has no objects" : undefined;
}

function clientClaims(crd: ScannedCrd, version: string, { observed, settings }: PlanContext): Hold[] {
  const name = `${crd.upgrade.name}/${version}`;
  const { users = [], unseen = ["its users have not been looked for"] } = observed.versionUses.get(name) ?? {};
  if (users.length > 0) {
    return users.map((description) => ({
      whose: "another",
      description,
      remedy: "A later run removes it, once that has ended.",
    }));
  }
  if (unseen.length === 0) return [cleared(`no client, pod or ownerReference is seen to use ${version}`)];
  const reason = whyNoLookIsNeeded(crd, version, settings);
  if (reason !== undefined) return [cleared(reason)];
  const remedy = `Once you know that nothing uses it, give \`--retired ${shellWord(name)}\` (chart value crdlift.retired).`;
  return [{ whose: "unknown", description: `it may be in use: ${unseen.join("; ")}`, remedy }];
}
