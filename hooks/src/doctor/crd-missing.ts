import type { Finding } from "../model/finding.js";
import { severityOfComplaint } from "./complaint.js";
import type { Evidence } from "./evidence.js";
import { readOperatorLogs } from "./read/logs.js";
import { servedAt, type Wanted } from "./read/served.js";

const KIND = String.raw`(?<kind>[A-Z]\w*)`;
const GROUP = String.raw`(?<group>[a-z\d][-a-z\d.]*[a-z\d])`;
const VERSION = String.raw`(?<version>v\d\w*)`;
const NOT_FOUND = "the server could not find the requested resource";

/** What client-go and controller-runtime say, with the quotes taken out. The first that fits a line counts. */
const COMPLAINTS = [
  String.raw`no matches for kind ${KIND} in versions? \[?(?:${GROUP}/)?${VERSION}`,
  String.raw`no matches for kind ${KIND} in group ${GROUP}`,
  String.raw`\*${VERSION}\.${KIND}: ${NOT_FOUND}(?: \(\w+ [a-z\d-]+\.${GROUP})?`,
  String.raw`${NOT_FOUND} \(\w+ (?<plural>[a-z\d-]+)\.${GROUP}`,
  String.raw`[ :]${GROUP}/${VERSION}(?:, Resource=(?<plural>[a-z\d-]+))?: ${NOT_FOUND}`,
  String.raw`no matches for ${GROUP}/${VERSION}, Resource=(?<plural>[a-z\d-]+)?`,
  String.raw`if kind is a CRD, it should be installed.{0,200}?kind[:=] ?${KIND}\.${GROUP}`,
  String.raw`cache to be synced for (?:Kind|kind source:) \*${VERSION}\.${KIND}`,
  String.raw`caches to sync kind source: \*${VERSION}\.${KIND}`,
].map((source) => new RegExp(source));

/** The log alone proves nothing: the kind may have been installed since. */
export async function crdMissing(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { title, pod, log } of await readOperatorLogs(evidence)) {
    for (const { wanted, times } of complaintsIn(log)) {
      if ((await servedAt(evidence, wanted)).length > 0) continue;
      const others =
        wanted.group && (wanted.kind ?? wanted.plural)
          ? await servedAt(evidence, { ...wanted, version: undefined })
          : [];
      findings.push({
        code: "crd-missing",
        severity: severityOfComplaint(evidence, pod, times),
        object: title,
        message: `can't find ${describe(wanted)}, which the cluster ${others.length > 0 ? `serves only as ${others.join(", ")}` : "does not serve"}`,
        remedy:
          "Helm's upgrade never touches crds/. Add the CRDs of the chart that this image came with; this removes nothing:\n" +
          "crdlift upgrade --crds CHART --phase pre",
      });
    }
  }
  return findings;
}

/** One operator words the same lack in several ways. The fullest stands for them all. */
export function complaintsIn(log: string): { wanted: Wanted; times: number }[] {
  const all = log.split("\n").flatMap((line): Wanted[] => {
    const text = line.slice(0, 2000).replace(/\\*"/g, "");
    const groups = COMPLAINTS.map((pattern) => pattern.exec(text)?.groups).find(Boolean);
    return groups ? [Object.fromEntries(Object.entries(groups).filter(([, value]) => value))] : [];
  });
  const distinct: { wanted: Wanted; times: number }[] = [];
  for (const wanted of all.toSorted((a, b) => Object.keys(b).length - Object.keys(a).length)) {
    const same = distinct.find((other) =>
      Object.entries(wanted).every(([key, value]) => other.wanted[key as keyof Wanted] === value),
    );
    if (same) same.times++;
    else distinct.push({ wanted, times: 1 });
  }
  return distinct.slice(0, 20);
}

function describe({ group, version, kind, plural }: Wanted): string {
  const api = [group, version].filter(Boolean).join("/");
  return (kind ?? plural) ? `${kind ?? plural} (${api})` : `the API ${api}`;
}
