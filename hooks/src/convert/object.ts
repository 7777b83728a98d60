import { differences } from "../authoring/differences.js";
import { COPIED_ANNOTATION } from "../migration/base.js";
import { stepsOf } from "../migration/kinds/index.js";
import { migrate, migratorFor } from "../migration/migrate.js";
import type { Step } from "../migration/step.js";
import { schemaOf, servedVersions, storageVersion, usesWebhook, type CrdSpec, type CrdVersion } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { equal, isObject, type Json, type JsonObject } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import { expand, formatPath, valueAt, type Path } from "../model/path.js";
import type { Release } from "../model/release.js";
import { compareApiVersions } from "../model/version.js";
import { takesDeclared } from "../plan/assess/due-steps.js";
import { withoutMarks } from "../plan/fences/marks.js";
import { judgeManifest, stepFindings } from "../plan/objects/judge.js";
import { coerce } from "../schema/coerce.js";
import { hasPlace } from "../schema/walk.js";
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

type Target = Kind & { version: CrdVersion };

const FIX = "Correct the manifest, or add a migration. A file with an error is left as it is.";

/** A `part`, such as a base that overlays complete, is not held against the schema. */
export type Extent = "whole" | "part";

/** Brings manifests to a release's shape, by the steps that the cluster runs. */
export class Converter {
  /** The kinds that it converts, former ones too. */
  readonly types: (Kind & { group: string; kind: string })[];
  /** The `group/Kind` of each manifest that was none of those. */
  readonly strangers = new Set<string>();

  constructor(
    { crds, migrations }: Pick<Release, "crds" | "migrations">,
    private readonly toVersion?: string,
  ) {
    const kinds = crds.map(({ crd: { metadata, spec } }) => {
      const own = migrations.filter(({ crd }) => crd === metadata.name);
      const current = { crd: metadata.name, spec, steps: stepsOf(own), group: spec.group, kind: spec.names.kind };
      return {
        current,
        former: own.flatMap(({ renamedFrom }) => (renamedFrom ? [{ ...current, ...renamedFrom }] : [])),
      };
    });
    // A release may ship the old CRD beside the new one for a while, and then the migration counts.
    this.types = [...kinds.flatMap(({ former }) => former), ...kinds.map(({ current }) => current)];
    const served = [...new Set(crds.flatMap(({ crd }) => servedVersions(crd.spec)))];
    if (toVersion !== undefined && !served.includes(toVersion))
      throw new InputError(`--to-version ${toVersion}: no CRD serves it. They serve ${served.join(", ")}`);
  }

  /** Undefined for anything outside the API groups of the release's CRDs. */
  convert(value: Json, as: Extent = "whole"): Converted | undefined {
    if (!isObject(value) || typeof value.apiVersion !== "string" || typeof value.kind !== "string") return undefined;
    const [{ group }, target] = [splitApiVersion(value.apiVersion), this.targetOf(value)];
    if (target === undefined) {
      this.strangers.add(`${group}/${value.kind}`);
      const isOfGroup = this.types.some((type) => type.group === group);
      return isOfGroup ? { after: value as KubeObject, moves: [], findings: [unknownKind(group)] } : undefined;
    }
    const manifest = { ...value, metadata: isObject(value.metadata) ? value.metadata : {} } as KubeObject;
    const { after, moves, findings } = convertTo(manifest, target, as);
    const metadata = equal(after.metadata, {}) ? value.metadata : after.metadata;
    const { name } = target.version;
    if (as === "whole" && (this.toVersion ?? name) !== name) findings.push(notServed(name));
    return {
      after: { ...after, metadata } as KubeObject,
      moves,
      findings: findings.map((found) => ({ ...found, crd: target.crd })),
    };
  }

  /** The type that a manifest gets. Undefined unless it is of a kind that is converted. */
  retyped(value: Json): { apiVersion: string; kind: string } | undefined {
    const { spec, version } = this.targetOf(value) ?? {};
    return spec && version && { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind };
  }

  stepsFor(value: Json): Step[] {
    return this.targetOf(value)?.steps ?? [];
  }

  hasPlace(value: Json, path: Path): boolean {
    const version = this.targetOf(value)?.version;
    return version !== undefined && hasPlace(schemaOf(version), path);
  }

  /** Whether some fields of an object, as a patch has them, are of the old shape. What the steps would add doesn't count. */
  isOutdated(part: JsonObject): boolean {
    const version = this.targetOf(part)?.version;
    const gone = version ? coerce(part, schemaOf(version)).pruned.filter(({ path }) => path.at(-1) !== "$patch") : [];
    const changed = differences(part, this.convert(part, "part")?.after ?? part);
    return gone.length > 0 || changed.some((path) => (valueAt(part, path) ?? null) !== null);
  }

  private targetOf(value: Json): Target | undefined {
    if (!isObject(value) || typeof value.apiVersion !== "string") return undefined;
    const { group, version: current } = splitApiVersion(value.apiVersion);
    const type = this.types.find((one) => one.group === group && one.kind === value.kind);
    if (type === undefined) return undefined;
    const asked = type.spec.versions.find(({ name, served }) => served && name === this.toVersion);
    const version = asked ?? targetVersion(type.spec, current);
    return { ...type, version, steps: stepsTo(version, type, asked !== undefined) };
  }
}

function stepsTo(version: CrdVersion, { spec, steps }: Kind, isAsked: boolean): Step[] {
  // Behind a webhook, migrations speak of the storage version's shape.
  if (!version.storage && usesWebhook(spec) && !isAsked) return [];
  const isOlder = isAsked && compareApiVersions(version.name, storageVersion(spec).name) < 0;
  // An older version has its own shape, and needs only the steps for the fields that it lacks.
  return isOlder ? steps.filter(({ path, vacates }) => vacates && !hasPlace(schemaOf(version), path)) : steps;
}

function convertTo(manifest: KubeObject, { spec, steps: due, version }: Target, as: Extent): Converted {
  const target = schemaOf(version);
  const apiVersion = `${spec.group}/${version.name}`;
  const isOld = manifest.apiVersion !== apiVersion || coerce(manifest, target).pruned.length > 0;
  const doubtful = isOld ? [] : due.filter((step) => step.kind === "drop" && !step.when && takesDeclared(step, target));
  const migrator = migratorFor(
    due.filter((step) => !doubtful.includes(step)),
    { target, bridge: target, isOffline: true },
  );
  const migrated = migrate(withoutMarks(manifest), migrator);
  const { metadata, ...result } = withoutBase(migrated.object);
  const annotations = metadata.annotations ?? (equal(manifest.metadata.annotations, {}) ? {} : undefined);
  const after = { ...result, apiVersion, kind: spec.names.kind, metadata: { ...metadata, annotations } };
  const faults = stepFindings(manifest, migrated, migrator);
  const invalid = faults.length > 0 || as === "part" ? [] : judgeManifest(after, target);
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

/** Without the note that a pass leaves for the next, which an upgrade removes at its end. */
export function withoutBase(object: KubeObject): KubeObject {
  const annotations = withEntries(object.metadata.annotations, { [COPIED_ANNOTATION]: undefined });
  return { ...object, metadata: { ...object.metadata, annotations } };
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

function notServed(version: string): Finding {
  return {
    code: "version-unserved",
    severity: "warning",
    message: `goes to ${version}: its CRD doesn't serve the version asked for`,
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
