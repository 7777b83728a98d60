import { ignoring } from "../cluster/errors.js";
import type { Evidence } from "../doctor/evidence.js";
import { readReleases, readRevision, type HelmRelease, type Revision } from "../doctor/read/releases.js";
import { splitManifest } from "../helm/manifest.js";

/** What a stored revision shows of its chart. */
export interface StoredChart {
  chart?: string;
  appVersion?: string;
  /** Every dotted `name:` in its crds/ and its manifest, which takes in the names of its CRDs. */
  names: ReadonlySet<string>;
  /** Helm stores no file of a subchart, so a chart that has one may ship more. */
  hasSubcharts: boolean;
}

const DOTTED_NAME = /\bname["']?: *["']?([a-z\d-]+(?:\.[a-z\d-]+)+)/g;

/** The releases that are installed. Undefined where Secrets may not be listed. */
export async function installedReleases(evidence: Evidence): Promise<HelmRelease[] | undefined> {
  const releases = await readReleases(evidence).catch(ignoring(403));
  return releases?.filter(({ revisions }) => revisions[0].status !== "uninstalled");
}

/** With HELM_DRIVER=configmap, a release has no Secret. So its absence there proves nothing. */
export async function mayHaveOtherStorage(evidence: Evidence): Promise<boolean> {
  const options = { labelSelector: "owner=helm", metadataOnly: true };
  return (await evidence.list("v1", "configmaps", options).catch(ignoring(403)))?.length !== 0;
}

/** Undefined where it can't be read. */
export function storedChart(evidence: Evidence, revision: Revision): Promise<StoredChart | undefined> {
  return evidence.once(revision, async () => {
    const { chart, manifest = "" } = (await readRevision(evidence, revision).catch(ignoring(403))) ?? {};
    if (!chart) return undefined;
    const files = (chart.files ?? []).filter(({ name }) => /(^|\/)crds\//.test(name));
    const texts = [
      ...splitManifest(manifest).flatMap(({ text }) => (text.includes("CustomResourceDefinition") ? [text] : [])),
      ...files.map(({ data }) => Buffer.from(data ?? "", "base64").toString()),
    ];
    // A copy, since a part of a string keeps the whole of it in memory.
    const names = texts.flatMap((text) =>
      [...text.matchAll(DOTTED_NAME)].map(([, name = ""]) => structuredClone(name)),
    );
    const { name, appVersion, version, dependencies } = chart.metadata ?? {};
    return {
      chart: name,
      appVersion: appVersion || version,
      names: new Set(names),
      hasSubcharts: !!dependencies?.length,
    };
  });
}
