import { splitDocuments } from "../load/text.js";
import type { Finding } from "../model/finding.js";
import { splitApiVersion } from "../model/kube.js";
import type { Evidence } from "./evidence.js";
import { currentRevision, readReleases, readRevision } from "./read/releases.js";
import { servedAt } from "./read/served.js";

/** Helm looks up every kind of the deployed manifest before it upgrades, rolls back or uninstalls. */
export async function releaseVersionUnserved(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const release of await readReleases(evidence)) {
    const revision = currentRevision(release);
    if (revision.status === "uninstalled") continue;
    for (const { apiVersion, kind } of typesIn((await readRevision(evidence, revision)).manifest ?? "")) {
      const { group } = splitApiVersion(apiVersion);
      const served = await servedAt(evidence, { group, kind });
      if (served.includes(apiVersion)) continue;
      findings.push({
        code: "release-version-unserved",
        severity: "error",
        object: release.title,
        message:
          `revision ${revision.number} names ${kind} ${apiVersion}, which is not served` +
          `${served.length > 0 ? ` (${served.join(", ")} is)` : ""}, so Helm can't upgrade or uninstall it`,
        remedy:
          "For a custom resource, put the version back in its CRD with served: true, and upgrade the release off it.\n" +
          "For a built-in kind, correct the stored manifest with the helm-mapkubeapis plugin.",
      });
    }
  }
  return findings;
}

/** Two keys of each document are all that is needed, and a cluster may have hundreds of large manifests. */
function typesIn(manifest: string): { apiVersion: string; kind: string }[] {
  const types = splitDocuments(manifest, "").flatMap(({ text }) => {
    const [apiVersion, kind] = ["apiVersion", "kind"].map(
      (key) => new RegExp(`^["']?${key}["']?: +["']?([\\w./-]+)`, "m").exec(text)?.[1],
    );
    return apiVersion && kind && !kind.endsWith("List") ? [{ apiVersion, kind }] : [];
  });
  return [...new Map(types.map((type) => [`${type.apiVersion} ${type.kind}`, type])).values()];
}
