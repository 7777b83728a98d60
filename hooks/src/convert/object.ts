import { COPIED_ANNOTATION } from "../migration/base.js";
import { stepsOf } from "../migration/kinds/index.js";
import { migrate, migratorFor } from "../migration/migrate.js";
import type { Step } from "../migration/step.js";
import { schemaOf, storageVersion, usesWebhook, type CrdSpec, type CrdVersion } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { equal, isObject, type Json } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import { expand, formatPath } from "../model/path.js";
import type { Release } from "../model/release.js";
import { compareApiVersions } from "../model/version.js";
import { takesDeclared } from "../plan/assess/due-steps.js";
import { withoutMarks } from "../plan/fences/marks.js";
import { judgeManifest, stepFindings } from "../plan/objects/judge.js";
import { coerce } from "../schema/coerce.js";
import type { Edit } from "./edit.js";

export interface Converted {
  after: KubeObject;
  moves: Edit["moves"];
  findings: Finding[];
}

interface Kind {
  crd: string;
  spec: CrdSpec;
  steps: Step[];
}

const FIX = "Correct the manifest, or add a migration. A file with an error is left as it is.";

/** Brings manifests to a release's shape, by the steps that the cluster runs. */
export class Converter {
  /** By `group/Kind`, former ones too. */
  private readonly kinds = new Map<string, Kind>();

  constructor({ crds, migrations }: Pick<Release, "crds" | "migrations">) {
    for (const { metadata, spec } of crds.map(({ crd }) => crd)) {
      const own = migrations.filter(({ crd }) => crd === metadata.name);
      const entry = { crd: metadata.name, spec, steps: stepsOf(own) };
      const former = own.flatMap(({ renamedFrom }) => renamedFrom ?? []);
      for (const { group = spec.group, kind = spec.names.kind } of former) this.kinds.set(`${group}/${kind}`, entry);
      // A release may ship the old CRD beside the new one for a while.
      const key = `${spec.group}/${spec.names.kind}`;
      if (!this.kinds.has(key)) this.kinds.set(key, entry);
    }
  }

  /** Undefined for anything outside the API groups of the release's CRDs. */
  convert(value: Json): Converted | undefined {
    if (!isObject(value) || typeof value.apiVersion !== "string" || typeof value.kind !== "string") return undefined;
    const { group, version } = splitApiVersion(value.apiVersion);
    const kind = this.kinds.get(`${group}/${value.kind}`);
    if (kind === undefined) {
      const isOfGroup = [...this.kinds.keys()].some((key) => key.startsWith(`${group}/`));
      return isOfGroup ? { after: value as KubeObject, moves: [], findings: [unknownKind(group)] } : undefined;
    }
    const manifest = { ...value, metadata: isObject(value.metadata) ? value.metadata : {} } as KubeObject;
    const { after, moves, findings } = convertTo(manifest, kind, targetVersion(kind.spec, version));
    const metadata = equal(after.metadata, {}) ? value.metadata : after.metadata;
    return {
      after: { ...after, metadata } as KubeObject,
      moves,
      findings: findings.map((found) => ({ ...found, crd: kind.crd })),
    };
  }
}

function convertTo(manifest: KubeObject, { spec, steps }: Kind, version: CrdVersion): Converted {
  const target = schemaOf(version);
  const apiVersion = `${spec.group}/${version.name}`;
  // Behind a webhook, migrations speak of the storage version's shape.
  const due = version.storage || !usesWebhook(spec) ? steps : [];
  const isOld = manifest.apiVersion !== apiVersion || coerce(manifest, target).pruned.length > 0;
  const doubtful = isOld ? [] : due.filter((step) => step.kind === "drop" && !step.when && takesDeclared(step, target));
  const migrator = migratorFor(
    due.filter((step) => !doubtful.includes(step)),
    { target, bridge: target, isOffline: true },
  );
  const migrated = migrate(withoutMarks(manifest), migrator);
  const { metadata, ...result } = migrated.object;
  const annotations =
    equal(manifest.metadata.annotations, {}) && !metadata.annotations
      ? {}
      : withEntries(metadata.annotations, { [COPIED_ANNOTATION]: undefined });
  const after = { ...result, apiVersion, kind: spec.names.kind, metadata: { ...metadata, annotations } };
  const faults = stepFindings(manifest, migrated, migrator);
  const invalid = faults.length > 0 ? [] : judgeManifest(after, target);
  return {
    after,
    moves: migrated.merges.flatMap(({ run }) => run.moves),
    findings: [
      ...faults,
      ...invalid.map((finding) => ({ ...finding, remedy: finding.remedy && FIX })),
      ...doubtful.flatMap((step) => undecided(manifest, step)),
    ],
  };
}

/** A misspelt kind must not pass for a manifest that needs no change. */
function unknownKind(group: string): Finding {
  return {
    code: "input-skipped",
    severity: "warning",
    message: `is left as it is: no CRD of ${group} in --crds has this kind`,
    remedy: "Correct its kind, or add its CRD to --crds.",
  };
}

function undecided(manifest: KubeObject, step: Step): Finding[] {
  return expand(manifest, step.path).map((path) => ({
    code: "migration-ambiguous",
    severity: "warning",
    path: formatPath(path),
    message: "stays: a migration drops it, but the new schema has it, and nothing shows this manifest to be older",
    remedy: "Remove the value if it dates from before that migration.",
  }));
}

/** The storage version, unless the manifest is at a later one that is served. */
function targetVersion(spec: CrdSpec, current: string): CrdVersion {
  const storage = storageVersion(spec);
  const served = spec.versions.filter((version) => version.served).sort((a, b) => compareApiVersions(b.name, a.name));
  const later = served.find(({ name }) => name === current && compareApiVersions(name, storage.name) > 0);
  return later ?? (storage.served ? storage : (served[0] ?? storage));
}
