import { stepsOf } from "../../migration/kinds/index.js";
import { migratorFor } from "../../migration/migrate.js";
import { progressOf } from "../../migration/progress.js";
import type { Step } from "../../migration/step.js";
import {
  readableVersion,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionNamed,
  type Crd,
  type CrdVersion,
} from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { MigrationMode } from "../../model/migration.js";
import { formatPath, parsePattern } from "../../model/path.js";
import { usableRecord, type CrdRecord } from "../../model/record.js";
import { firstUser, listUsers } from "../../model/users.js";
import { withoutField } from "../../schema/edit.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { specDigest } from "../../schema/normalise.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { PRESERVE, walk } from "../../schema/walk.js";
import { withAllowances } from "../allow.js";
import { inOrder, withBackup } from "../assemble.js";
import { withoutFences } from "../fences/spec.js";
import { effectiveSchema } from "../specs/bridge.js";
import type { Part, PlanContext } from "../context.js";
import { needsRewrite } from "../assess/crd-upgrade.js";
import type { Circumstances, CrdUpgrade } from "../assess/types.js";
import { passSteps, postPass } from "../crds/object-steps.js";
import type { ObjectView } from "../assess/types.js";
import { crdTerminating } from "../rules/crd-terminating.js";
import { migrationUnfinished } from "../rules/migration-unfinished.js";
import { objectsUnwritable } from "../rules/object-unwritable.js";
import { recordUnreadable } from "../rules/record-unreadable.js";
import type { ScannedCrd } from "../objects/types.js";
import type { Plan } from "../step.js";

/** A CRD to finish, and one more look at its objects for each old stored version that has fields of its own. */
export interface LiveCrd<T> {
  main: T;
  older: T[];
}

/** The live CRD taken for the shipped one, with the recorded steps that have yet to finish. */
export function assessLiveCrd(fenced: Crd, { self }: Circumstances): LiveCrd<CrdUpgrade> {
  const live = { ...fenced, spec: withoutFences(fenced.spec) };
  const { spec, metadata } = live;
  const record = usableRecord(metadata);
  const storage = storageVersion(spec);
  const schema = schemaOf(storage);
  const steps = unfinishedSteps(fenced, record);
  const target = steps.reduce((left, step) => (takesField(step) ? withoutField(left, step.path) : left), schema);
  const version = readableVersion(spec);
  const migrator =
    steps.length > 0 && version === storage
      ? migratorFor(steps, { target, bridge: schema, shared: progressOf(record).shared?.map(parsePattern) })
      : undefined;
  const kept = (record?.kept ?? []).flatMap((item) =>
    "field" in item && item.for.length > 0 ? [parsePattern(item.field)] : [],
  );
  const guarded = schemaOf(readableVersion(fenced.spec) ?? storage);
  const plain = {
    narrows: false,
    fenced: guarded,
    keptSources: kept,
    rekeyedLists: [],
    defaults: { early: [], late: [] },
  };
  const view: ObjectView | undefined = version && {
    ...plain,
    version: version.name,
    old: schemaOf(version),
    migrator,
    needs: migrator ? "bodies" : "metadata",
  };
  const main: CrdUpgrade = {
    name: metadata.name,
    self,
    shipped: { crd: live, location: { file: "the cluster" } },
    wanted: spec,
    me: { ...self, helm: undefined, content: specDigest(spec) },
    migrations: record?.migrations ?? [],
    due: [],
    state: { kind: record?.stage === "bridge" ? "bridged" : record?.stage === "kept" ? "retaining" : "current" },
    live,
    fenced,
    record,
    others: [],
    unknown: [],
    isRollback: false,
    conversion: { kind: usesWebhook(spec) ? "shared" : "none", unconvertible: [] },
    readings: [],
    bridge: spec,
    view,
  };
  // With no webhook, a rewrite destroys the fields that the storage version lacks, and only their own version shows them.
  const stored = usesWebhook(spec) ? [] : storedVersions(live).flatMap((name) => versionNamed(spec, name) ?? []);
  const wider = stored.filter(
    (old) =>
      fieldsOnlyIn(effectiveSchema(spec, old), effectiveSchema(spec, storage), true).length > 0 ||
      keepsMore(old, storage),
  );
  const older = wider.map((old): CrdUpgrade => {
    const through: ObjectView = { ...plain, version: old.name, old: schemaOf(old), target: schema, needs: "bodies" };
    return { ...main, view: old.served ? through : undefined };
  });
  return { main, older };
}

/** `crdlift migrate`: the work on objects that needs no files. It changes no CRD's spec. */
export function planMigrate(crds: LiveCrd<ScannedCrd>[], context: PlanContext): Plan {
  const parts = crds.map((crd) => planCrd(crd, context));
  const steps = inOrder(parts.flatMap((part) => part.steps));
  const findings = withAllowances(
    parts.flatMap((part) => part.findings),
    context.settings.allow,
  );
  return {
    steps: withBackup(
      steps,
      parts,
      crds.map(({ main }) => main),
      context,
    ),
    later: [],
    findings,
  };
}

function planCrd({ main, older }: LiveCrd<ScannedCrd>, context: PlanContext): Part {
  const { upgrade, scan, unreadable, outOfTime } = main;
  const { name, live, record, view } = upgrade;
  const skipped = (findings: Finding[]): Part => ({ steps: [], findings });
  const faults = [...crdTerminating(upgrade), ...recordUnreadable(upgrade), ...older.flatMap(wouldLose)];
  // One CRD that can't be finished is no reason to leave the others.
  if (faults.length > 0) return skipped(faults.map((finding) => ({ ...finding, severity: "warning" })));
  if (outOfTime) return skipped(migrationUnfinished(main, context));
  if (view === undefined || unreadable !== undefined) {
    const message = `its objects can't be read, and stay as they are: ${unreadable ?? "no version is served"}`;
    return skipped(
      needsRewrite(upgrade) || unreadable ? [{ code: "unchecked", severity: "warning", crd: name, message }] : [],
    );
  }
  const mode = modeOf(record);
  const pass = postPass(main, mode, stayingVersions(main), context);
  const steps = pass ? passSteps(main, { ...pass, post: undefined }, context) : [];
  const findings = [
    ...(scan?.findings ?? []).map((finding): Finding => ({ ...finding, severity: "warning" })),
    ...(pass?.mode ? objectsUnwritable(main, mode, false, context.observed) : []),
    ...(pass && steps.length === 0 ? migrationUnfinished(main, context) : []),
    ...(view.migrator && mode === "copy" ? [onlyCopied(name)] : []),
  ];
  return { steps, findings, backup: pass?.mode ? { crds: [live], searches: [{ upgrade, all: false }] } : undefined };
}

/** After a rollback the steps wait for the next upgrade, and under another writer's spec they may have no room. */
function unfinishedSteps(live: Crd, record: CrdRecord | undefined): Step[] {
  if (record === undefined || record.reversedFor || record.rollback || !isAsRecorded(live, record)) return [];
  const { steps: statuses } = progressOf(record);
  return stepsOf(record.migrations).filter(({ id, kind }) => {
    const status = statuses[id] ?? "due";
    return !["finished", "dormant", ...(kind === "drop" ? ["unknown", "undone"] : [])].includes(status);
  });
}

/** Old paths go only if `post` has seen the operator roll out, and had set out to remove them. */
function modeOf(record: CrdRecord | undefined): MigrationMode {
  return progressOf(record).post?.mode ?? "copy";
}

/** The versions whose entries in managedFields stay. That of a version which a deployer writes through always does. */
function stayingVersions({ upgrade: { live, record }, scan }: ScannedCrd): string[] {
  const storage = storageVersion(live.spec);
  const planned = progressOf(record).post?.versions;
  const stays = ({ name, served, ...version }: CrdVersion): boolean => {
    if (!served) return false;
    if (scan?.versionsInUse.has(name)) return true;
    if (planned) return planned.includes(name);
    // Behind a webhook, the same field may have another path in the storage version.
    const isAlike =
      !usesWebhook(live.spec) ||
      fieldsOnlyIn(schemaOf({ name, served, ...version }), schemaOf(storage), true).length === 0;
    return !isAlike || !storedVersions(live).includes(name);
  };
  return live.spec.versions.filter(stays).map(({ name }) => name);
}

function wouldLose({ upgrade: { name, view, live }, scan }: ScannedCrd): Finding[] {
  const storage = storageVersion(live.spec).name;
  const remedy = "No object of this CRD was written. `crdlift upgrade` keeps such fields, or a migration moves them.";
  const common = { severity: "warning", crd: name, remedy } as const;
  if (view === undefined || scan === undefined) {
    return [
      { ...common, code: "unchecked", message: `a stored version that can't be read has fields that ${storage} lacks` },
    ];
  }
  return scan.fieldsInUse.map((users) => ({
    ...common,
    code: "field-in-use",
    object: firstUser(users),
    path: formatPath(users.path),
    message: `is set by ${listUsers(users)}, and would be lost in ${storage}`,
  }));
}

function onlyCopied(crd: string): Finding {
  const message = "its objects keep both shapes, as nothing says that every older operator has gone";
  return { code: "migration-unfinished", severity: "info", crd, message, remedy: "The next upgrade finishes them." };
}

function takesField({ vacates, when, path }: Step): boolean {
  return !!vacates && !when && path[0] !== "metadata";
}

function keepsMore(old: CrdVersion, storage: CrdVersion): boolean {
  const open = (version: CrdVersion): string[] => {
    const paths: string[] = [];
    walk(schemaOf(version), (node, path) => node[PRESERVE] && paths.push(formatPath(path)));
    return paths;
  };
  const stillOpen = open(storage);
  return open(old).some((path) => !stillOpen.includes(path));
}
