import { versionNamed, type CrdVersion } from "../../../model/crd.js";
import { breaking, safe, type Change, type CrdRule } from "../change.js";

const REMEDY = "Keep serving it, with `deprecated: true`, until no manifest or client names it.";

function compareVersion({ name, served, storage, deprecated }: CrdVersion, next: CrdVersion | undefined): Change[] {
  if (next === undefined) {
    if (served || storage) return [breaking("version-removed", `${name} is removed`, { remedy: REMEDY })];
    return [safe("version-removed", `${name}, which was not served, is removed`)];
  }
  if (served && !next.served) return [breaking("version-removed", `${name} is no longer served`, { remedy: REMEDY })];
  if (!served && next.served) return [safe("version-added", `${name} is now served`)];
  if (!deprecated === !next.deprecated) return [];
  return [safe("version-deprecated", `${name} is ${deprecated ? "no longer" : "now"} deprecated`)];
}

export const versions: CrdRule = {
  fields: ["versions", "name", "served", "deprecated", "deprecationWarning"],
  compare: ({ before, after }) => [
    ...before.spec.versions.flatMap((version) => compareVersion(version, versionNamed(after.spec, version.name))),
    ...after.spec.versions
      .filter(({ name }) => !versionNamed(before.spec, name))
      .map(({ name }) => safe("version-added", `${name} is added`)),
  ],
};
