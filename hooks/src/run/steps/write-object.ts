import { FIELD_MANAGER } from "../../cluster/cluster.js";
import type { Request } from "../../cluster/request.js";
import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import * as managed from "../../migration/managed-fields.js";
import type { FieldClaim } from "../../migration/ownership.js";
import { describeMutators, lostValues, type Admission } from "../../model/admission.js";
import { servedVersions, versionNamed } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { stringifyJson } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { jsonPatch, unchangedSince, withEntries } from "../../model/patch.js";
import { formatPath, startsWith, valueAt, type Path } from "../../model/path.js";
import { firstFew } from "../../model/users.js";
import type { ObjectView } from "../../plan/assess/types.js";
import type { ObjectWrite } from "../../plan/objects/object-write.js";
import { planObjectWrite, readsAsDefault } from "../../plan/planner.js";
import type { ObjectPass } from "../../plan/step.js";
import { hasPlace } from "../../schema/walk.js";
import type { RunBackup } from "../backup/run-backup.js";
import type { RunContext } from "../context.js";

const ATTEMPTS = 12;

/** Rule 10: a reply lacks values that were sent. */
export class AdmissionLoss extends Error {
  override name = "AdmissionLoss";
  readonly finding: Finding;

  /** `backup` is given if the reply was to a real write. */
  constructor(lost: Path[], admission: Admission, backup?: string) {
    const paths = firstFew(lost.map(formatPath), 5);
    const culprit = describeMutators(admission);
    super(
      backup === undefined
        ? `is left as it is: ${culprit} would change or remove ${paths}`
        : `${culprit} changed or removed ${paths}, which a dry run did not show; the backup ${backup} has the object`,
    );
    const remedy =
      "Have that webhook keep the fields that it doesn't know, or exempt crdlift from it, and run this again.";
    const path = lost[0] && formatPath(lost[0]);
    this.finding = {
      code: "admission-changes-value",
      severity: backup ? "error" : "warning",
      path,
      message: this.message,
      remedy,
    };
  }
}

/** Writes one object: its migration, its managedFields and its storage version, in one patch where that can be. */
export class ObjectWriter {
  /** Whether it needs whole objects, and not only their metadata. */
  readonly needsBodies: boolean;
  private readonly relabel?: managed.Relabel;
  private readonly hasStatus: boolean;

  constructor(
    private readonly context: RunContext,
    private readonly pass: ObjectPass,
    private readonly view: ObjectView,
    private readonly backup: RunBackup,
    private readonly isDryRun = false,
  ) {
    const { spec } = pass.upgrade.live;
    const spared = { versions: servedVersions(spec), after: context.history.rolledOutAt ?? Infinity };
    this.relabel = pass.versions && {
      versions: pass.versions,
      apiVersion: `${spec.group}/${pass.versions[0]}`,
      spared,
    };
    this.hasStatus = versionNamed(spec, view.version)?.subresources?.status !== undefined;
    this.needsBodies =
      pass.mode !== undefined ||
      pass.tidies !== undefined ||
      (pass.pins !== undefined && !pass.rewrite) ||
      pass.admission.mutating.length > 0;
  }

  /** Returns the resourceVersion that the object was left with. One that has gone meanwhile counts as done. */
  async write(listed: KubeObject, mustStore: boolean): Promise<string | undefined> {
    const { cluster } = this.context;
    const path = pathOf(resourceOf(this.pass.upgrade.live.spec, this.view.version), listed.metadata);
    let object: KubeObject | undefined = listed;
    for (let attempt = 0, refusals = 0; object !== undefined; attempt++) {
      try {
        const { pins, rewrite, upgrade } = this.pass;
        const write = planObjectWrite(object, this.pass, this.view);
        if (write.losing && !this.isDryRun) await this.backup.topUp(upgrade.live.spec.names.plural, write.losing);
        object = await this.send(
          path,
          object,
          write,
          mustStore || (!!pins && !rewrite && readsAsDefault(object, pins, this.view)),
        );
        if (write.finished && !this.isDryRun) this.context.history.finished.add(write.finished);
        if (!write.isPartial || this.isDryRun) return object.metadata.resourceVersion;
      } catch (error) {
        // A 404 for the namespace leaves the object stored.
        const details = isApiError(error, 404) ? error.status.details : undefined;
        if (details?.name === listed.metadata.name && details.kind !== "namespaces") return undefined;
        const [leaving] = this.pass.leaves ?? [];
        if (leaving !== undefined && isApiError(error, 422)) return this.storeThrough(leaving, listed);
        if (!isApiError(error, 400, 409, 422) || attempt >= ATTEMPTS) throw error;
        // A JSON patch of a changed object may fail before its resourceVersion is looked at.
        const before: string | undefined = object?.metadata.resourceVersion;
        object = await cluster.get(path);
        if (object === undefined || object.metadata.resourceVersion !== before) continue;
        // Unchanged, and refused: the server may still have had the schema from before the bridge.
        if (refusals++ >= 1 || error.message.includes("denied")) throw error;
        await cluster.sleep(300);
      }
    }
    return undefined;
  }

  /** A converted object lacks its defaults until it is stored, and a CEL rule that reads `oldSelf` may fail on that. */
  private async storeThrough(version: string, { metadata }: KubeObject): Promise<string | undefined> {
    const path = pathOf(resourceOf(this.pass.upgrade.live.spec, version), metadata);
    const reply = await this.context.cluster.mergePatch(path, {}, { dryRun: this.isDryRun ? "All" : undefined });
    return reply.metadata.resourceVersion;
  }

  private async send(path: string, stored: KubeObject, write: ObjectWrite, mustStore: boolean): Promise<KubeObject> {
    const { after, claims, lost } = write;
    if (after === stored && !this.needsTidying(stored)) {
      return mustStore ? this.patch(path, stored, stored, write, true) : stored;
    }
    if (this.pass.tidies?.lists.length) return this.patch(path, stored, after, write);
    let current = stored;
    // Status goes first: the digests, which the next write stores, must never describe a copy that isn't there.
    if (this.hasStatus)
      current = await this.patch(`${path}/status`, current, { ...current, status: after.status }, write);
    const pending = managed.pendingClaims(stored);
    const owed = lost.length > 0 ? stringifyJson({ format: 1, claims: [...pending, ...lost] }) : undefined;
    const metadata = { ...current.metadata, labels: after.metadata.labels, annotations: after.metadata.annotations };
    const content = { ...after, status: this.hasStatus ? current.status : after.status, metadata };
    current = await this.patch(
      path,
      current,
      this.tidied(content, [...pending, ...claims], owed),
      write,
      mustStore && current === stored,
    );
    // Whoever changes a field comes to own it, so giving it back takes a write of its own.
    if (!this.needsTidying(current)) return current;
    return this.patch(path, current, this.tidied(current, managed.pendingClaims(current)), write);
  }

  private needsTidying(object: KubeObject): boolean {
    return managed.needsRepair(object) || managed.needsRelabel(object, this.relabel);
  }

  private tidied(object: KubeObject, claims: readonly FieldClaim[], owed?: string): KubeObject {
    const { annotations, managedFields } = object.metadata;
    const entries = managedFields && managed.repaired(managedFields, claims, this.relabel);
    const metadata = {
      ...object.metadata,
      annotations: withEntries(annotations, { [managed.OWNERS_ANNOTATION]: owed }),
      // The server takes an empty list for "unchanged", and one empty entry for "none".
      managedFields: entries?.length === 0 ? [{}] : entries,
    };
    return { ...object, metadata };
  }

  /** Rule 10: tried first where admission may change it, and each reply is compared with what was meant. */
  private async patch(
    path: string,
    from: KubeObject,
    to: KubeObject,
    write: ObjectWrite,
    evenIfSame = false,
  ): Promise<KubeObject> {
    const { cluster } = this.context;
    const { admission, upgrade } = this.pass;
    const operations = jsonPatch(from, to);
    if (operations.length === 0 && !evenIfSame) return from;
    const query = { fieldManager: FIELD_MANAGER };
    const metadataOnly = this.needsBodies ? undefined : "object";
    const isUnguarded = operations.length === 0 && admission.mutating.length === 0;
    // An empty patch stores the object again, and changes nothing else. Unlike an apply, it can't re-create one.
    const request: Request = isUnguarded
      ? { method: "PATCH", patch: "merge", path, query, body: {}, metadataOnly: "object" }
      : {
          method: "PATCH",
          patch: "json",
          path,
          query: { ...query, fieldValidation: "Strict" },
          body: [unchangedSince(from.metadata), ...operations],
          metadataOnly,
        };
    if (admission.mutating.length > 0 || this.isDryRun) {
      const trial = await cluster.request({ ...request, query: { ...request.query, dryRun: "All" } });
      const wouldLose = request.metadataOnly ? [] : this.lost(to, trial, write);
      if (wouldLose.length > 0) throw new AdmissionLoss(wouldLose, admission);
      if (this.isDryRun) return from;
    }
    const reply = await cluster.request(request);
    const lost = request.metadataOnly ? [] : this.lost(to, reply, write);
    if (lost.length === 0) return reply;
    throw new AdmissionLoss(lost, admission, await this.backup.rescue(upgrade.live.spec.names.plural, from));
  }

  /** A webhook built on Go types leaves out the empty values of the fields that it knows, and means the same. */
  private lost(sent: KubeObject, reply: KubeObject, { targets, spare }: ObjectWrite): Path[] {
    const { target = this.view.old } = this.view;
    // Law 5: a label or an annotation that a value has moved to must stay too.
    const stripped = targets.filter(
      (path) =>
        path[0] === "metadata" && valueAt(sent, path) !== undefined && valueAt(sent, path) !== valueAt(reply, path),
    );
    return [...stripped, ...lostValues(sent, reply)].filter((path) => {
      const isAmong = (paths: Path[]): boolean => paths.some((other) => startsWith(path, other));
      const isOmitted = !valueAt(sent, path) && valueAt(reply, path) === undefined;
      return !isAmong(spare) && !(isOmitted && hasPlace(target, path) && !isAmong(targets));
    });
  }
}
