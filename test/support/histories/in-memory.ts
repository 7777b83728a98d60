/* eslint-disable @typescript-eslint/no-explicit-any -- objects have whatever shape a history has given them */
import type { Taken } from "../../../hooks/src/migration/up.js";
import { readableVersion, schemaOf, storageVersion, versionNamed, type Crd } from "../../../hooks/src/model/crd.js";
import { hasError } from "../../../hooks/src/model/finding.js";
import { clone, equal } from "../../../hooks/src/model/json.js";
import { RECORD_ANNOTATION, usableRecord, writeRecord } from "../../../hooks/src/model/record.js";
import { newHistory } from "../../../hooks/src/model/run-history.js";
import { stepKey, writes } from "../../../hooks/src/model/step.js";
import {
  assessCrds,
  MigratedObject,
  ObjectScanner,
  planObjectWrite,
  planUpgrade,
} from "../../../hooks/src/plan/planner.js";
import { recallsFor } from "../../../hooks/src/plan/objects/recalls.js";
import { stepsKnownTo, takenIn, undoOf } from "../../../hooks/src/plan/objects/undo.js";
import { prepareRelease } from "../../../hooks/src/plan/prepare.js";
import type { ObjectPass, Plan, Step, StepOf } from "../../../hooks/src/plan/step.js";
import { nothingObserved } from "../../../hooks/src/run/observe/lookup.js";
import { prune } from "../../../hooks/src/schema/coerce.js";
import { toCel } from "../../../hooks/src/schema/validate/cel/documents.js";
import { resetBudget } from "../../../hooks/src/schema/validate/cel/budget.js";
import { compileProgram } from "../../../hooks/src/schema/validate/cel/program.js";
import { misfits } from "../../../hooks/src/schema/misfits.js";
import type { Shipment, World } from "./history.js";
import { releaseOf, type Shape } from "./releases.js";

const prepared = new WeakMap<Shape, any>();

/** Gives the planner its facts, and takes its exact writes at their word. It knows pruning, fences and backups, and no managedFields. */
export class InMemory implements World {
  readonly group = "example.com";
  live?: Crd;
  object?: any;
  private saved: Taken[] = [];

  async ship(shipment: Shipment) {
    const history = newHistory();
    const findings = [];
    let wrote = false;
    for (let round = 0; round < 30; round++) {
      const plan = this.plan(shipment, history);
      findings.push(...plan.findings);
      if (hasError(plan.findings) || plan.steps.length === 0)
        return { isRefused: hasError(plan.findings), wrote, findings };
      for (const step of plan.steps.filter(({ wave }) => wave === plan.steps[0].wave)) {
        this.perform(step);
        wrote ||= writes(step);
        if (!("write" in step) && step.action !== "migrate" && step.action !== "rewrite")
          history.tried.add(stepKey(step));
      }
    }
    throw new Error("the plan never runs out");
  }

  plan({ shape, release, version, phase, rollback }: Shipment, history = newHistory()): Plan {
    if (!prepared.has(shape)) prepared.set(shape, prepareRelease(releaseOf(shape, this.group)));
    const shipped = prepared.get(shape);
    const me = { namespace: "apps", release, chart: "widgets", appVersion: `${version + 1}.0.0` };
    const self = { ...me, applications: [] };
    const settings = { me, phase, rollback, allow: [], waitFor: [], settleMs: 0, concurrency: 1 };
    const { live } = this;
    const others = (live && usableRecord(live.metadata)?.owners.filter((owner) => owner.release !== release)) ?? [];
    const { missing, present } = assessCrds(shipped, [{ shipped: shipped.crds[0], live, others, readings: [] }], {
      self,
      settings,
      history,
    });
    const scanned = present.map((upgrade) => {
      const isRecalled = recallsFor(upgrade);
      if (upgrade.view) upgrade.view.saved = (uid) => this.saved.filter(({ step }) => isRecalled?.(uid, step));
      if (upgrade.view === undefined || upgrade.view.needs === "nothing") return { upgrade };
      const scanner = new ObjectScanner(upgrade, upgrade.view, () => false);
      if (this.object) scanner.add(clone(this.object));
      return { upgrade, scan: scanner.result() };
    });
    // A version that is dropped stays served in some histories, as it does where the hook can't look for its users.
    const unseen = shape.versions.includes("v3") ? ["unseen"] : [];
    const versionUses = new Map(
      live?.spec.versions.map(({ name }) => [`widgets.${this.group}/${name}`, { users: [], unseen }]),
    );
    const observed = {
      ...nothingObserved(self, 0),
      versionUses,
      workloads: [{ kind: "Deployment", name: "operator" }],
    };
    return planUpgrade(shipped, { missing, present: scanned }, { observed, settings, history });
  }

  async read(version = readableVersion(this.live!.spec)!.name) {
    return versionNamed(this.live!.spec, version)?.served ? this.pruned(this.object, version) : undefined;
  }

  async write(_how: string, version: string, object: any, subresource?: "status") {
    return this.store(
      subresource ? { ...this.object, status: object.status } : { ...object, status: this.object?.status },
      version,
    );
  }

  /** False if its types, or a fence, reject it. */
  private store(object: any, version: string): boolean {
    const stored = this.pruned(object, version);
    const { properties } = schemaOf(versionNamed(this.live!.spec, version)!);
    const halves = equal(stored.status, this.object?.status) ? ["spec"] : ["spec", "status"];
    if (halves.some((half) => misfits(stored[half], properties![half]).includes("type"))) return false;
    const rules = schemaOf(versionNamed(this.live!.spec, version)!)["x-kubernetes-validations"] ?? [];
    const variables = { self: toCel(stored), oldSelf: toCel(this.object) };
    for (const { rule } of rules.filter(({ optionalOldSelf }) => this.object && !optionalOldSelf)) {
      resetBudget();
      const outcome = compileProgram(rule).run(variables);
      if (!("value" in outcome)) throw new Error(`${rule}: ${JSON.stringify(outcome)}`);
      if (!outcome.value) return false;
    }
    this.object = { ...stored, metadata: { ...stored.metadata, namespace: "apps", uid: "w" } };
    return true;
  }

  private backUp({ scope }: StepOf<"backup">): void {
    const known = scope.crds.flatMap(stepsKnownTo);
    if (!scope.isRollback) this.saved = this.saved.filter(({ step }) => known.includes(step));
    for (const { upgrade } of scope.searches) this.save(new MigratedObject(this.object, upgrade, upgrade.view!));
  }

  private save(object: MigratedObject): void {
    const entries = [...this.saved, ...takenIn(undoOf(object))];
    this.saved = [...new Map(entries.map((entry) => [`${entry.step} ${entry.path}`, entry])).values()];
  }

  private writeObject(pass: ObjectPass): void {
    const view = pass.upgrade.view!;
    const { after, isPartial, losing } = planObjectWrite(clone(this.object), pass, view);
    if (losing) this.save(losing);
    const hasStatus =
      equal(after.status, this.object.status) || this.store({ ...this.object, status: after.status }, view.version);
    const isStored = hasStatus && this.store(after, view.version);
    if (!isStored) throw new Error("a fence rejects crdlift's own write");
    if (isPartial) this.writeObject(pass);
  }

  private perform(step: Step): void {
    if (step.action === "backup") this.backUp(step);
    if ("write" in step) {
      const { name, spec, labels, annotations, record } = step.write;
      const storedVersions = [...new Set([...(this.live?.status?.storedVersions ?? []), storageVersion(spec).name])];
      if (storedVersions.some((stored) => !versionNamed(spec, stored))) throw new Error("a stored version was removed");
      const metadata = {
        name,
        uid: name,
        labels,
        annotations: { ...annotations, [RECORD_ANNOTATION]: writeRecord(record) },
      };
      this.live = { apiVersion: "", kind: "", metadata, spec, status: { storedVersions } };
    } else if (step.action === "trim-stored-versions") {
      this.live = { ...this.live!, status: { storedVersions: [storageVersion(this.live!.spec).name] } };
    } else if ("pass" in step && step.pass && step.action !== "settle" && this.object) {
      this.writeObject(step.pass);
    }
    this.object &&= this.pruned(this.object);
  }

  private pruned(object: any, version?: string) {
    const copy = clone(object);
    const { spec } = this.live!;
    for (const through of new Set([versionNamed(spec, version ?? ""), storageVersion(spec)]))
      if (through) prune(copy, schemaOf(through));
    return copy;
  }
}
