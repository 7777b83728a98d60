import { schemaOf, storageVersion, versionNamed, type CrdSpec, type Schema } from "../../model/crd.js";
import { counted } from "../../model/finding.js";
import { formatPath } from "../../model/path.js";
import { firstFew } from "../../model/users.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { specDigest } from "../../schema/normalise.js";
import type { ObjectScan } from "../objects/types.js";
import { withoutFences } from "../fences/spec.js";
import type { ObjectPass } from "../step.js";

/** A change to a CRD in a few words; undefined when there is none. */
export function describeChange(before: CrdSpec, fenced: CrdSpec): string | undefined {
  const after = withoutFences(fenced);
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

export function describePass({ upgrade, mode, rewrite, pins }: ObjectPass, scan: ObjectScan | undefined): string {
  const direction = upgrade.view?.undone ? " backwards" : "";
  const migrate = mode && `migrate ${counted(scan?.changes[mode] ?? 0, "object")}${direction}`;
  const version = rewrite?.version ?? storageVersion(upgrade.wanted).name;
  const store = rewrite && `store every object${rewrite.after ? ` after ${rewrite.after}` : ""} as ${version}`;
  const pin = pins && !rewrite && "store objects with the defaults that they have now";
  return [migrate, store, pin].filter(Boolean).join("; ") || `move managedFields to ${version}`;
}

function listed(verb: string, names: string[]): string {
  return names.length === 0 ? "" : `${verb} ${firstFew(names, 4)}`;
}
