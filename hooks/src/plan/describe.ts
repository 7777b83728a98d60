import { schemaOf, storageVersion, versionNamed, type CrdSpec, type Schema } from "../model/crd.js";
import { counted } from "../model/finding.js";
import type { Survey } from "../model/observed.js";
import { formatPath, type Pattern } from "../model/path.js";
import type { ObjectPass } from "../model/step.js";
import { specDigest } from "../schema/normalise.js";
import { childOf, childrenOf } from "../schema/walk.js";

const NAMED = 4;

/** A change to a CRD in a few words; undefined when there is none. */
export function describeChange(before: CrdSpec, after: CrdSpec): string | undefined {
  if (specDigest(before) === specDigest(after)) return undefined;
  const servedOnlyIn = (a: CrdSpec, b: CrdSpec): string[] =>
    a.versions.filter(({ name, served }) => served && !versionNamed(b, name)?.served).map(({ name }) => name);
  const [old, next] = [before, after].map((spec) => schemaOf(storageVersion(spec))) as [Schema, Schema];
  const parts = [
    listed("serve", servedOnlyIn(after, before)),
    listed("add", fieldsOnlyIn(next, old).map(formatPath)),
    listed("stop serving", servedOnlyIn(before, after)),
    listed("remove", fieldsOnlyIn(old, next).map(formatPath)),
  ];
  return parts.filter(Boolean).join("; ") || "update the definition";
}

export function describePass({ course, revision, rewrite }: ObjectPass, survey: Survey | undefined): string {
  const direction = course.standing.kind === "rollback" ? " backwards" : "";
  const migrate = revision && `migrate ${counted(survey?.changes[revision] ?? 0, "object")}${direction}`;
  const version = storageVersion(course.shipped.crd.spec).name;
  const store = rewrite && `store every object${rewrite.after ? ` after ${rewrite.after}` : ""} as ${version}`;
  return [migrate, store].filter(Boolean).join("; ") || `move managedFields to ${version}`;
}

function fieldsOnlyIn(schema: Schema, other: Schema, at: Pattern = []): Pattern[] {
  if (schema === other || other.type === undefined) return [];
  return childrenOf(schema).flatMap(([segment, child]) => {
    const counterpart = childOf(other, segment);
    if (counterpart) return fieldsOnlyIn(child, counterpart, [...at, segment]);
    return schema.type === other.type ? [[...at, segment]] : [];
  });
}

function listed(verb: string, names: string[]): string {
  const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : "";
  return names.length === 0 ? "" : `${verb} ${names.slice(0, NAMED).join(", ")}${more}`;
}
