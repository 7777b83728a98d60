import { isNewField } from "../../migration/facts.js";
import { needsRepair } from "../../migration/managed-fields.js";
import { howToAllow } from "../../model/allowance.js";
import type { Schema } from "../../model/crd.js";
import { isOurs, sentAt } from "../../model/deployer.js";
import { counted, type Finding } from "../../model/finding.js";
import { digest, equal, own, stringifyJson } from "../../model/json.js";
import { objectName, splitApiVersion, type KubeObject } from "../../model/kube.js";
import { MIGRATION_MODES } from "../../model/migration.js";
import { EACH, formatPath, startsWith, type Path, type Pattern } from "../../model/path.js";
import { addUser, noUsers } from "../../model/users.js";
import type { Violation } from "../../model/violation.js";
import { childOf, mapValues, nodeAt } from "../../schema/walk.js";
import { isAhead } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/types.js";
import { judge, migrationFindings } from "./judge.js";
import { MigratedObject, sendersOf } from "./migrated-object.js";
import type { ObjectView } from "../assess/types.js";
import { notePreviews } from "./previews.js";
import { doubtedSteps, removalsIgnored } from "../rules/migration-doubts.js";
import { valuesLacking } from "../rules/migration-irreversible.js";
import { isTooDeep, objectTooDeep } from "../rules/object-too-deep.js";
import { readsAsDefault } from "./object-write.js";
import { MOST_UNRESTORED } from "./recalls.js";
import type { IsReplaced, ObjectScan, Usage } from "./types.js";
import { isTooLarge } from "../rules/object-too-large.js";

const FINDINGS_PER_KIND = 50;
const SAMPLES = 10;
const MOST_EXEMPT = 500;
const NAMED_DEPLOYERS = 3;
export const FEW_NAMESPACES = 3;

/** Takes a CRD's objects one at a time, and remembers only what the plan needs. */
export class ObjectScanner {
  private readonly scan: ObjectScan = {
    total: 0,
    findings: [],
    fieldsInUse: [],
    failing: [],
    versionsInUse: new Map(),
    lastWrites: new Map(),
    holders: new Set(),
    hasHelmObjects: false,
    hasAppliers: false,
    changes: { copy: 0, finish: 0, bothShapes: 0 },
    tooLarge: { copy: noUsers(), finish: noUsers(), bothShapes: noUsers() },
    changesStatus: false,
    blocked: [],
    doubted: new Map(),
    sent: new Map(),
    defaulted: { early: false, late: false },
    applied: new Set(),
    namespaces: new Map(),
    samples: [],
    atRisk: { count: 0, bytes: 0, fingerprint: 0 },
  };
  private readonly fields = new Map<string, ObjectScan["fieldsInUse"][number]>();
  private readonly tallies = new Map<string, { first: Finding; count: number }>();

  constructor(
    private readonly upgrade: CrdUpgrade,
    private readonly view: ObjectView,
    private readonly isReplaced: IsReplaced,
  ) {}

  add(stored: KubeObject): void {
    this.scan.total++;
    this.noteVersions(stored);
    if (this.view.needs !== "bodies") return;
    if (isTooDeep(stored)) return this.noteFindings([objectTooDeep(stored)]);
    const object = new MigratedObject(stored, this.upgrade, this.view);
    for (const when of ["early", "late"] as const)
      this.scan.defaulted[when] ||= readsAsDefault(stored, this.view.defaults[when], this.view);
    if (object.isBlocked && this.scan.blocked.length <= MOST_UNRESTORED)
      this.scan.blocked.push(stored.metadata.uid ?? "");
    this.noteChanges(object);
    const risks = object.risks();
    if (risks) this.noteRisk(stored, risks);
    if ((risks || object.unplaced.length > 0) && this.scan.samples.length < SAMPLES) this.scan.samples.push(stored);
    this.noteFindings([...migrationFindings(object, this.view), ...removalsIgnored(object), ...valuesLacking(object)]);
    if (isAhead(this.upgrade.state) && this.view.target) this.noteFit(object, this.view.target);
  }

  result(): ObjectScan {
    const overflow = [...this.tallies.values()]
      .filter(({ count }) => count > FINDINGS_PER_KIND)
      .map(({ first: { code, severity, crd, remedy }, count }) => {
        return { code, severity, crd, remedy, message: `and ${counted(count - FINDINGS_PER_KIND, "more finding")}` };
      });
    return { ...this.scan, findings: [...this.scan.findings, ...overflow], fieldsInUse: [...this.fields.values()] };
  }

  private noteVersions(object: KubeObject): void {
    const { versionsInUse, lastWrites, holders } = this.scan;
    if (holders.size <= FEW_NAMESPACES) holders.add(object.metadata.namespace ?? "");
    const versionOf = (apiVersion = ""): string => splitApiVersion(apiVersion).version;
    for (const { apiVersion, manager: by, time: text = "" } of object.metadata.managedFields ?? []) {
      const time = (by !== "crdlift" && Date.parse(text)) || 0;
      if (time > (lastWrites.get(versionOf(apiVersion))?.time ?? -1))
        lastWrites.set(versionOf(apiVersion), { time, by, object: objectName(object) });
    }
    const deployers = sendersOf(object.metadata, this.upgrade.self);
    this.scan.hasAppliers ||=
      deployers.length > 0 || !!object.metadata.managedFields?.some(({ operation }) => operation === "Apply");
    const isCarried = deployers.some(({ tool }) => tool === "crdlift");
    if (!isCarried && deployers.some((claim) => claim.tool === "Helm" && isOurs(claim)))
      this.scan.hasHelmObjects = true;
    const other = deployers.find((claim) => !isOurs(claim));
    if (other === undefined) return;
    for (const version of sentAt(object.metadata).map(versionOf)) {
      const usage = versionsInUse.get(version) ?? { ...noUsers(), deployers: [] };
      addUsage(usage, `${objectName(object)} (${other.description})`, other.description);
      versionsInUse.set(version, usage);
    }
  }

  private noteChanges(object: MigratedObject): void {
    const { migrator, previews } = this.view;
    if (migrator === undefined) return;
    if (previews) notePreviews(this.upgrade.name, object, migrator, previews);
    const { stored, migrated, witness, otherDeployer } = object;
    const { changes, tooLarge, doubted, namespaces, applied, sent } = this.scan;
    for (const { id } of migrated.merges.flatMap(({ run }) => [...run.applied])) applied.add(id);
    const isOwn = !otherDeployer && object.deployers.length > 0;
    const cells = isOwn ? migrated.merges.flatMap((merge) => merge.cells) : [];
    const ends = cells.flatMap((cell) => (isNewField(migrator, cell.path) ? cell.sources : [cell, ...cell.sources]));
    for (const text of new Set(
      ends.filter(({ path }) => witness.isDeployed(path)).map(({ pattern }) => formatPath(pattern)),
    ))
      sent.set(text, [...new Set([...(sent.get(text) ?? []), stored.metadata.name])].slice(0, MOST_EXEMPT));
    for (const mode of MIGRATION_MODES) {
      const after = object.after(mode);
      if (after === stored && !needsRepair(stored)) continue;
      changes[mode]++;
      if (!equal(after.status, stored.status)) this.scan.changesStatus = true;
      if (isTooLarge(after, stored)) addUser(tooLarge[mode], objectName(stored));
      const { namespace } = stored.metadata;
      if (namespace && !namespaces.has(namespace)) namespaces.set(namespace, objectName(stored));
    }
    for (const id of doubtedSteps(object, this.upgrade)) {
      if (!doubted.has(id)) doubted.set(id, noUsers());
      addUser(doubted.get(id) ?? noUsers(), objectName(stored));
    }
  }

  private noteRisk(stored: KubeObject, risks: string[]): void {
    const { atRisk } = this.scan;
    atRisk.count++;
    atRisk.bytes += stringifyJson(stored).length;
    atRisk.fingerprint ^= parseInt(digest([stored.metadata.uid, risks]).slice(0, 8), 16);
  }

  /** Rules 3 and 4. */
  private noteFit(object: MigratedObject, target: Schema): void {
    const { stored, otherDeployer, migrated, unplaced, isBlocked } = object;
    const isReplaced = this.isReplaced(stored);
    const keyOf = ({ rule, path }: Violation): string =>
      digest([rule, generalise(path, target, target).key]).slice(0, 8);
    const isRecorded = (violation: Violation): boolean =>
      this.upgrade.record?.failing?.includes(keyOf(violation)) ?? false;
    const { findings, mistyped, failing } = judge(
      object,
      this.view,
      target,
      isReplaced,
      isRecorded,
      this.upgrade.isRollback,
    );
    for (const key of failing.map(keyOf)) if (!this.scan.failing.includes(key)) this.scan.failing.push(key);
    // Half migrated, it would be blamed for what the migration was to cure.
    if (!isBlocked) this.noteFindings(findings);

    const isInUse = ({ origin, isDefault }: (typeof unplaced)[number]): boolean => {
      const isSent = object.witness.isDeployed(origin);
      if (isSent && !otherDeployer) return !isDefault && !isReplaced;
      return isSent || !isDefault;
    };
    const left = unplaced.filter((value) => !value.moved && !mistyped.some((at) => startsWith(value.path, at)));
    const isWaiting = (path: Path): boolean =>
      isBlocked || (object.isHeld(path) && !object.passIn("finish").taken.some((at) => equal(at, path)));
    const paths = [...left.filter(isInUse).map(({ path }) => path), ...migrated.taken.filter(isWaiting)];
    const seen = new Set<string>();
    for (const path of [...paths, ...(isReplaced ? [] : mistyped)]) {
      const { key, pattern } = generalise(path, this.view.old, target);
      if (seen.has(key) || path[0] === "metadata") continue;
      seen.add(key);
      const usage = this.fields.get(key) ?? { path: pattern, ...noUsers(), deployers: [] };
      const sender = object.witness.isDeployed(path) ? (otherDeployer ?? object.deployers[0])?.description : undefined;
      addUsage(usage, objectName(stored) + (sender ? ` (sent by ${sender})` : ""), sender);
      this.fields.set(key, usage);
    }
  }

  private noteFindings(findings: Finding[]): void {
    for (const found of findings) {
      const finding = {
        ...found,
        ...(this.upgrade.isRollback && inRollback(found, this.upgrade)),
        crd: this.upgrade.name,
      };
      const kind = `${finding.code} ${finding.severity}`;
      const tally = this.tallies.get(kind) ?? { first: finding, count: 0 };
      if (tally.count++ < FINDINGS_PER_KIND) this.scan.findings.push(finding);
      this.tallies.set(kind, tally);
    }
  }
}

/** A rollback is the way out of a failed upgrade, so only an object that can't be stored in the old version stops it. */
function inRollback({ code, severity }: Finding, { conversion: { storeAs } }: CrdUpgrade): Partial<Finding> {
  if (severity !== "error" || code === "object-too-deep") return {};
  if (code !== "object-invalid" || storeAs === undefined) return { severity: "warning" };
  const remedy = `It can't be stored as ${storeAs}, so the operator has not been changed. Edit or delete it, and roll back again. ${howToAllow(code)} tries all the same.`;
  return { severity: "error", remedy };
}

function addUsage(usage: Usage, name: string, deployer: string | undefined): void {
  addUser(usage, name);
  const { deployers } = usage;
  if (deployer && deployers.length < NAMED_DEPLOYERS && !deployers.includes(deployer)) deployers.push(deployer);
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
