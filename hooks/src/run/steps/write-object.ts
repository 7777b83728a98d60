import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import * as managed from "../../migration/managed-fields.js";
import { canKeep, rememberFinished, type Migrated } from "../../migration/migrate.js";
import { claimsFor, type Claim } from "../../migration/ownership.js";
import type { View } from "../../model/course.js";
import { versionNamed } from "../../model/crd.js";
import { equal, stringifyJson } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { jsonPatch, unchangedSince, withEntries } from "../../model/patch.js";
import type { ObjectPass, Revision } from "../../model/step.js";
import { Passage } from "../../plan/revise.js";
import { riskDigests } from "../../plan/survey.js";
import type { UpgradeBackup } from "./backup.js";

interface Edit {
  after: KubeObject;
  claims: Claim[];
  lost: Claim[];
  /** Whether the object needs another edit after this one. */
  isPartial?: boolean;
  finishes?: Migrated;
}

const ATTEMPTS = 12;

/** Writes one object: its migration, its managedFields and its storage version, in one patch where that can be. */
export class ObjectWriter {
  private readonly relabel?: managed.Relabel;
  private readonly hasStatus: boolean;

  constructor(
    private readonly cluster: Cluster,
    private readonly pass: ObjectPass,
    private readonly view: View,
    private readonly backup: Pick<UpgradeBackup, "holds">,
  ) {
    const spec = pass.course.bridge;
    this.relabel = pass.versions && { versions: pass.versions, apiVersion: `${spec.group}/${pass.versions[0]}` };
    this.hasStatus = versionNamed(spec, view.version)?.subresources?.status !== undefined;
  }

  /** An object that has gone meanwhile counts as done. */
  async write(listed: KubeObject, mustStore: boolean): Promise<void> {
    const path = pathOf(resourceOf(this.pass.course.live.spec, this.view.version), listed.metadata);
    let object: KubeObject | undefined = listed;
    for (let attempt = 0, refusals = 0; object !== undefined; attempt++) {
      try {
        object = await this.writeOnce(path, object, mustStore);
      } catch (error) {
        // A 404 for the namespace leaves the object stored.
        if (
          isApiError(error, 404) &&
          error.status.details?.name === listed.metadata.name &&
          error.status.details.kind !== "namespaces"
        )
          return;
        if (!isApiError(error, 400, 409, 422) || attempt >= ATTEMPTS) throw error;
        // A JSON patch of a changed object may fail before its resourceVersion is looked at.
        const before: string | undefined = object?.metadata.resourceVersion;
        object = await this.cluster.get(path);
        if (object === undefined || object.metadata.resourceVersion !== before) continue;
        // Unchanged, and refused: the server may still have had the schema from before the bridge.
        if (refusals++ >= 1) throw error;
        await this.cluster.sleep(300);
      }
    }
  }

  /** Returns the object if it needs writing again. */
  private async writeOnce(path: string, stored: KubeObject, mustStore: boolean): Promise<KubeObject | undefined> {
    const { after, claims, lost, isPartial, finishes } = this.edit(stored);
    if (after === stored && !this.needsTidying(stored)) {
      // An empty patch stores the object again, and changes nothing else. Unlike an apply, it can't re-create one.
      const query = { fieldManager: FIELD_MANAGER };
      if (mustStore)
        await this.cluster.text({ method: "PATCH", patch: "merge", path, query, body: {}, metadataOnly: "object" });
      return undefined;
    }
    let current = stored;
    // Status goes first: the digests, which the next write stores, must never describe a copy that isn't there.
    if (this.hasStatus) current = await this.patch(`${path}/status`, current, { ...current, status: after.status });
    const pending = managed.pendingClaims(stored);
    const owed = lost.length > 0 ? stringifyJson({ format: 1, claims: [...pending, ...lost] }) : undefined;
    const content = { ...after, status: this.hasStatus ? current.status : after.status };
    const tidied = this.tidied(
      { ...content, metadata: { ...current.metadata, annotations: after.metadata.annotations } },
      [...pending, ...claims],
      owed,
    );
    current = await this.patch(path, current, tidied, mustStore && current === stored);
    if (finishes && this.view.migrator) rememberFinished(finishes, this.view.migrator);
    // Whoever changes a field comes to own it, so giving it back takes a write of its own.
    if (this.needsTidying(current))
      current = await this.patch(path, current, this.tidied(current, managed.pendingClaims(current)));
    return isPartial ? current : undefined;
  }

  private edit(stored: KubeObject): Edit {
    const { course, revision } = this.pass;
    const { migrator } = this.view;
    const untouched = { after: stored, claims: [], lost: [] };
    if (revision === undefined || migrator === undefined) return untouched;
    const passage = new Passage(stored, course, this.view);
    const { changes } = passage.migrated;
    const goes = (change: (typeof changes)[number], by: Revision): boolean =>
      !(canKeep(change, migrator) && passage.keeps(change, by));
    // Rule 6. A value set since the backup waits for the next round, which tops the backup up.
    const drops = changes.some((change) => change.kind === "drop" && goes(change, revision));
    if (drops && !this.backup.holds(stored, riskDigests(passage) ?? [])) return untouched;

    // Status is written first, so a value that leaves it must already be in its new place.
    const leavesStatus = changes.some(
      (change) =>
        change.kind === "move" &&
        change.outcome === "copied" &&
        change.path[0] === "status" &&
        change.to[0] !== "status",
    );
    const isPartial = this.hasStatus && leavesStatus && revision !== "copy" && !equal(passage.after("copy"), stored);
    const now = isPartial ? "copy" : revision;
    const after = passage.after(now);
    if (equal(after, stored)) return untouched;
    const moves = changes.filter((change) => change.kind === "move" && (!change.original || goes(change, now)));
    const entries = (stored.metadata.managedFields ?? []).filter((entry) => !managed.isOurUpdate(entry));
    return {
      after,
      ...claimsFor(stored, after, moves, migrator.bridge, entries),
      isPartial,
      finishes: now === "finish" ? passage.migrated : undefined,
    };
  }

  private needsTidying(object: KubeObject): boolean {
    return managed.needsRepair(object) || managed.needsRelabel(object, this.relabel);
  }

  private tidied(object: KubeObject, claims: readonly Claim[], owed?: string): KubeObject {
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

  private async patch(path: string, from: KubeObject, to: KubeObject, evenIfSame = false): Promise<KubeObject> {
    const operations = jsonPatch(from, to);
    if (operations.length === 0 && !evenIfSame) return from;
    const body = [unchangedSince(from.metadata), ...operations];
    const query = { fieldManager: FIELD_MANAGER, fieldValidation: "Strict" };
    const metadataOnly = this.pass.revision === undefined ? "object" : undefined;
    return this.cluster.request({ method: "PATCH", patch: "json", path, query, body, metadataOnly });
  }
}
