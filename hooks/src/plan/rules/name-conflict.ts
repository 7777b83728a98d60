import { progressOf } from "../../migration/progress.js";
import type { CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { withoutNames } from "../specs/bridge.js";
import type { Part, PlanContext } from "../context.js";
import { exactWrite } from "../crds/crd-write.js";
import type { ShippedCrds } from "../objects/types.js";
import { ownerClaims } from "../crds/prune.js";
import { decideRemoval } from "../removal/gate.js";
import type { Step } from "../step.js";

type Named = Pick<CrdSpec, "group" | "names">;

/** The server takes a CRD whose names belong to another, and then doesn't serve them. One that is leaving gives them up. */
export function planNames({ missing, present }: ShippedCrds, context: PlanContext): Part {
  const wanted = [
    ...missing.map((crd) => ({ spec: crd.wanted, had: undefined })),
    ...present.map(({ upgrade }) => ({ spec: upgrade.bridge, had: upgrade.live.spec })),
  ];
  const gained = wanted.flatMap(({ spec, had }) =>
    namesOf(spec).flatMap((name) => (had && namesOf(had).includes(name) ? [] : [{ spec, name }])),
  );
  const twice = wanted.flatMap(({ spec, had }) => namedTwice(spec, had));
  if (gained.length === 0) return { steps: [], findings: twice };
  const claimed = new Set(gained.map(({ spec, name }) => `${name}.${spec.group}`));
  const steps = releasing(claimed, context);
  // What discovery says of a CRD is replaced by what it is about to be.
  const all = [
    ...context.observed.neighbours,
    ...wanted.map(({ spec }) => spec),
    ...steps.flatMap((step) => ("write" in step ? [step.write.spec] : [])),
  ];
  const holders = new Map<string, string[]>();
  for (const [crd, spec] of new Map(all.map((other) => [nameOf(other), other]))) {
    for (const key of namesOf(spec).map((name) => `${name}.${spec.group}`))
      holders.set(key, [...(holders.get(key) ?? []), crd]);
  }
  const findings = gained.flatMap(({ spec, name }): [string, Finding][] => {
    const crd = nameOf(spec);
    const rival = holders.get(`${name}.${spec.group}`)?.find((holder) => holder !== crd);
    const remedy = "Choose another name, or free this one in an earlier release.";
    const message = `the name ${name} belongs to ${rival}`;
    return rival ? [[`${crd} ${rival}`, { code: "name-conflict", severity: "error", crd, message, remedy }]] : [];
  });
  return { steps, findings: [...twice, ...new Map(findings.toReversed()).values()] };
}

/** The server accepts a new CRD with such a name, but not a change that brings one. */
function namedTwice(spec: Named, had: Named | undefined): Finding[] {
  const isNew = (name: string): boolean => had !== undefined && !had.names.shortNames?.includes(name);
  const name = spec.names.shortNames?.find(
    (short) => isNew(short) && [had?.names.singular, had?.names.plural].includes(short),
  );
  const message = `the short name ${name} is its own singular or plural, which the API server takes for a conflict`;
  return name
    ? [{ code: "name-conflict", severity: "error", crd: nameOf(spec), message, remedy: "Leave that short name out." }]
    : [];
}

function releasing(claimed: ReadonlySet<string>, { observed, history, settings }: PlanContext): Step[] {
  return observed.departed.flatMap((crd): Step[] => {
    const { live, record } = crd;
    if (live === undefined || settings.rollback || decideRemoval(ownerClaims(crd, observed)).kind === "keep") return [];
    const spec = withoutNames(live.spec, (name) => claimed.has(`${name}.${live.spec.group}`));
    if (spec === live.spec) return [];
    const draft = {
      record: { ...record, input: undefined },
      progress: progressOf(record),
      vouches: isAsRecorded(live, record),
    };
    const write = exactWrite({ ...live.metadata, live, spec }, draft, false, history);
    const description = "give up the short names that this release's other CRDs take";
    return [{ wave: "prepare", action: "release-names", crd: live.metadata.name, description, write }];
  });
}

function nameOf({ group, names }: Named): string {
  return `${names.plural}.${group}`;
}

function namesOf({ names: { kind, plural, singular, shortNames = [] } }: Named): string[] {
  return [kind, plural, singular || plural, ...shortNames];
}
