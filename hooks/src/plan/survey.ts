import { needsRepair } from "../migration/managed-fields.js";
import { canKeep } from "../migration/migrate.js";
import type { Course, View } from "../model/course.js";
import type { Schema } from "../model/crd.js";
import { deployerOf, sentAt } from "../model/deployer.js";
import { counted, type Finding } from "../model/finding.js";
import { digest, equal, own, stringifyJson } from "../model/json.js";
import { objectName, splitApiVersion, type KubeObject } from "../model/kube.js";
import type { Survey } from "../model/observed.js";
import { EACH, formatPath, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { addUser, noUsers } from "../model/users.js";
import type { Violation } from "../model/violation.js";
import { childOf, mapValues, nodeAt } from "../schema/walk.js";
import { judge, migrationFindings } from "./judge.js";
import { Passage } from "./revise.js";

/** Whether this release is about to send an object anew, or delete it. */
export type IsReplaced = (object: KubeObject) => boolean;

const FINDINGS_PER_KIND = 50;

/** Takes a CRD's objects one at a time, and remembers only what the plan needs. */
export class Surveyor {
  private readonly survey: Survey = {
    total: 0,
    findings: [],
    fieldsInUse: [],
    failing: [],
    versionsInUse: new Map(),
    versionsNamed: new Map(),
    changes: { copy: 0, finish: 0, bothShapes: 0 },
    changesStatus: false,
    atRisk: { count: 0, bytes: 0, fingerprint: 0 },
  };
  private readonly fields = new Map<string, Survey["fieldsInUse"][number]>();
  private readonly tallies = new Map<string, { first: Finding; count: number }>();

  constructor(
    private readonly course: Course,
    private readonly view: View,
    private readonly isReplaced: IsReplaced,
  ) {}

  add(object: KubeObject): void {
    this.survey.total++;
    this.noteVersions(object);
    if (this.view.needs !== "bodies") return;
    const passage = new Passage(object, this.course, this.view);
    this.noteChanges(passage);
    this.noteRisk(passage);
    this.noteFindings(migrationFindings(passage, this.view));
    if (this.course.standing.kind === "ahead" && this.view.target) this.noteFit(passage, this.view.target);
  }

  result(): Survey {
    const overflow = [...this.tallies.values()]
      .filter(({ count }) => count > FINDINGS_PER_KIND)
      .map(({ first: { code, severity, crd, remedy }, count }) => {
        return { code, severity, crd, remedy, message: `and ${counted(count - FINDINGS_PER_KIND, "more finding")}` };
      });
    return { ...this.survey, findings: [...this.survey.findings, ...overflow], fieldsInUse: [...this.fields.values()] };
  }

  private noteVersions(object: KubeObject): void {
    const { versionsInUse, versionsNamed } = this.survey;
    const versionOf = (apiVersion = ""): string => splitApiVersion(apiVersion).version;
    for (const version of new Set(object.metadata.managedFields?.map(({ apiVersion }) => versionOf(apiVersion)))) {
      versionsNamed.set(version, (versionsNamed.get(version) ?? 0) + 1);
    }
    const deployer = deployerOf(object.metadata, this.course.self);
    if (deployer === undefined || deployer.ours) return;
    for (const version of sentAt(object.metadata).map(versionOf)) {
      const users = versionsInUse.get(version) ?? noUsers();
      addUser(users, `${objectName(object)} (${deployer.description})`);
      versionsInUse.set(version, users);
    }
  }

  private noteChanges(passage: Passage): void {
    if (this.view.migrator === undefined) return;
    const { stored } = passage;
    for (const revision of ["copy", "bothShapes", "finish"] as const) {
      const after = passage.after(revision);
      if (!equal(after, stored) || needsRepair(stored)) this.survey.changes[revision]++;
      if (!equal(after.status, stored.status)) this.survey.changesStatus = true;
    }
  }

  private noteRisk(passage: Passage): void {
    const risks = riskDigests(passage);
    if (risks === undefined) return;
    const { atRisk } = this.survey;
    atRisk.count++;
    atRisk.bytes += stringifyJson(passage.stored).length;
    atRisk.fingerprint ^= parseInt(digest([passage.stored.metadata.uid, risks]).slice(0, 8), 16);
  }

  /** Rules 3 and 4. */
  private noteFit(passage: Passage, target: Schema): void {
    const { stored, deployer, migrated, homeless, isBlocked } = passage;
    const isReplaced = this.isReplaced(stored);
    const keyOf = ({ rule, path }: Violation): string =>
      digest([rule, generalise(path, target, target).key]).slice(0, 8);
    const isRecorded = (violation: Violation): boolean =>
      this.course.record?.failing?.includes(keyOf(violation)) ?? false;
    const { findings, mistyped, failing } = judge(passage, this.view.old, target, isReplaced, isRecorded);
    for (const key of failing.map(keyOf)) if (!this.survey.failing.includes(key)) this.survey.failing.push(key);
    // Half migrated, it would be blamed for what the migration was to cure.
    if (!isBlocked) this.noteFindings(findings);

    const isInUse = ({ origin, isDefault }: (typeof homeless)[number]): boolean => {
      const isSent = passage.isSent(origin);
      if (isSent && deployer?.ours) return !isDefault && !isReplaced;
      return isSent || !isDefault;
    };
    const unplaced = homeless.filter((value) => !value.moved && !mistyped.some((at) => startsWith(value.path, at)));
    const { migrator } = this.view;
    const waiting = migrated.changes.filter(
      (change) => change.original && (isBlocked || (passage.isHeld(change) && migrator && canKeep(change, migrator))),
    );
    const paths = [...unplaced.filter(isInUse), ...waiting].map(({ path }) => path);
    const seen = new Set<string>();
    for (const path of [...paths, ...migrated.conflicts.map(({ from }) => from), ...(isReplaced ? [] : mistyped)]) {
      const { key, pattern } = generalise(path, this.view.old, target);
      if (seen.has(key)) continue;
      seen.add(key);
      const users = this.fields.get(key) ?? { path: pattern, ...noUsers() };
      const sender = deployer && passage.isSent(path) ? ` (sent by ${deployer.description})` : "";
      addUser(users, objectName(stored) + sender);
      this.fields.set(key, users);
    }
  }

  private noteFindings(findings: Finding[]): void {
    for (const found of findings) {
      // An older release can't be refused: it is the way out of a failed upgrade.
      const severity = this.course.standing.kind === "rollback" ? "warning" : found.severity;
      const finding = { ...found, severity, crd: this.course.name };
      const kind = `${finding.code} ${finding.severity}`;
      const tally = this.tallies.get(kind) ?? { first: finding, count: 0 };
      if (tally.count++ < FINDINGS_PER_KIND) this.survey.findings.push(finding);
      this.tallies.set(kind, tally);
    }
  }
}

/** One short digest for each value that the upgrade may take from the object; undefined if it won't change. */
export function riskDigests(passage: Passage): string[] | undefined {
  return passage.risks()?.map((path) => digest([path, valueAt(passage.stored, path)]).slice(0, 8));
}

/** The path in the schema that a path in an object stands for. Keys that neither schema names count as one. */
function generalise(path: Path, old: Schema, target: Schema): { key: string; pattern: Pattern } {
  let node: Schema | undefined = target;
  const pattern = path.map((segment) => {
    const isEach = typeof segment === "number" || (node && mapValues(node) && !own(node.properties, segment));
    node = childOf(node, segment);
    return isEach ? EACH : segment;
  });
  const isNamed = node !== undefined || own(nodeAt(old, path.slice(0, -1))?.properties, String(path.at(-1)));
  return { key: formatPath(isNamed ? pattern : [...pattern.slice(0, -1), EACH]), pattern };
}
