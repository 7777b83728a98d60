import type { CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import type { Observed } from "../../model/observed.js";

/** The server creates a CRD whose names are taken, and then never serves it. */
export function nameConflicts({ absent, neighbours }: Observed): Finding[] {
  const claims = [...neighbours, ...absent.map(({ crd }) => crd.spec)];
  return absent.flatMap(({ crd: { metadata, spec } }) => {
    const rivals = claims.filter(({ group, names }) => group === spec.group && names.plural !== spec.names.plural);
    return rivals.flatMap((rival): Finding[] => {
      const taken = namesOf(spec).find((name) => namesOf(rival).includes(name));
      if (taken === undefined) return [];
      const message = `the name ${taken} belongs to ${rival.names.plural}.${rival.group}`;
      const remedy = "Choose another name, or free this one in an earlier release.";
      return [{ code: "name-conflict", severity: "error", crd: metadata.name, message, remedy }];
    });
  });
}

function namesOf({ names: { kind, plural, singular, shortNames = [] } }: Pick<CrdSpec, "names">): string[] {
  return [kind, plural, singular || plural, ...shortNames];
}
