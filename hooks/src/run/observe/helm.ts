import type { Cluster } from "../../cluster/cluster.js";
import { ignoring } from "../../cluster/errors.js";
import { readRevision, type HelmReleaseBody, type StoredRevision } from "../../cluster/helm-storage.js";
import { splitManifest } from "../../helm/manifest.js";
import { partition } from "../../helm/partition.js";
import { isManifestFile } from "../../load/files.js";
import { parseManifests } from "../../load/manifest.js";
import { isObject } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import type { HelmRevision } from "../../model/observed.js";

/** What the stored revisions of this release hold. A revision can be megabytes, so only what was asked for is kept. */
export class HelmHistory {
  private asked?: { mentions: string; found: HelmRevision[] | undefined };
  private manifestWorkloads?: Promise<HelmRevision["objects"]>;

  constructor(
    private readonly cluster: Cluster,
    /** Oldest first. Absent when they are out of sight. */
    private readonly stored: StoredRevision[] | undefined,
  ) {}

  /** With the objects whose text holds one of `wanted`. Undefined if any revision can't be read. */
  async revisions(wanted: readonly string[]): Promise<HelmRevision[] | undefined> {
    if (wanted.length === 0 || this.stored === undefined) return this.stored && [];
    const mentions = [...new Set(wanted)].sort();
    if (this.asked?.mentions !== mentions.join()) {
      this.asked = { mentions: mentions.join(), found: await this.readAll(this.stored, mentions) };
    }
    return this.asked.found;
  }

  /** The Deployments, StatefulSets and DaemonSets in the newest revision's manifest. */
  workloads(): Promise<HelmRevision["objects"]> {
    return (this.manifestWorkloads ??= this.readWorkloads());
  }

  private async readWorkloads(): Promise<HelmRevision["objects"]> {
    const newest = this.stored?.at(-1);
    const body = newest?.status === "uninstalled" ? undefined : await this.read(newest);
    const documents = documentsOf(body?.manifest).filter((text) =>
      /^kind:\s*["']?(Deployment|StatefulSet|DaemonSet)\b/m.test(text),
    );
    return documents.flatMap((text) => objectsIn(text, ["apps/v1"]));
  }

  /** The names in the CRDs of the chart before this one. `isStored` says that this one is the newest revision. */
  async previousCrds(isStored: boolean): Promise<string[]> {
    const previous = this.stored?.at(isStored ? -2 : -1);
    const names = crdNamesIn(previous?.status === "uninstalled" ? undefined : await this.read(previous));
    const current = isStored && names.length > 0 ? crdNamesIn(await this.read(this.stored?.at(-1))) : [];
    return names.filter((name) => !current.includes(name));
  }

  private async read(revision: StoredRevision | undefined): Promise<HelmReleaseBody | undefined> {
    const body = revision && (await readRevision(this.cluster, revision).catch(ignoring(403)));
    return body === "unreadable" ? undefined : body;
  }

  private async readAll(stored: StoredRevision[], mentions: string[]): Promise<HelmRevision[] | undefined> {
    const revisions: HelmRevision[] = [];
    for (const revision of stored) {
      const body = await readRevision(this.cluster, revision).catch(
        (error) => ignoring(403)(error) ?? ("unreadable" as const),
      );
      if (body === "unreadable") return undefined;
      if (body === undefined) continue;
      const documents = [body, ...(body.hooks ?? [])].flatMap(({ manifest }) => documentsOf(manifest));
      const objects = documents.flatMap((text) => objectsIn(text, mentions));
      revisions.push({ number: revision.number, status: revision.status, objects });
    }
    return revisions;
  }
}

function documentsOf(manifest = ""): string[] {
  return splitManifest(manifest).map(({ text }) => text);
}

/** Helm stores a chart's own files, and not those of its subcharts. */
function crdNamesIn(body: HelmReleaseBody | undefined): string[] {
  const files = (body?.chart?.files ?? []).filter(({ name }) => name.startsWith("crds/") && isManifestFile(name));
  const texts = [body?.manifest ?? "", ...files.map(({ data }) => Buffer.from(data ?? "", "base64").toString())];
  const names = texts.flatMap(splitManifest).flatMap((document) => {
    try {
      return partition([document]).crds.map(({ object }) => object.metadata.name);
    } catch {
      // Helm stores a file of crds/ whether or not it can be read.
      return [];
    }
  });
  return [...new Set(names)];
}

/** crdlift's own payload holds manifests as data, so heads are read first. Of a CRD, only the name is kept. */
function objectsIn(text: string, mentions: readonly string[]): HelmRevision["objects"] {
  if (!mentions.some((mention) => text.includes(mention))) return [];
  const [apiVersion = "", kind = ""] = ["apiVersion", "kind"].map(
    (key) => new RegExp(`^${key}:\\s*["']?([\\w./-]+)`, "m").exec(text)?.[1],
  );
  if (text.length > 100_000 && ["ConfigMap", "Secret"].includes(kind) && /^\s+"?helm\.sh\/hook"?:/m.test(text))
    return [];
  try {
    const values = parseManifests({ file: "a Helm revision", line: 1, text }).map(({ value }) => value);
    return values
      .filter(
        (value): value is KubeObject =>
          isObject(value) && typeof value.apiVersion === "string" && isObject(value.metadata),
      )
      .map((manifest) => {
        const { name, namespace } = manifest.metadata;
        return {
          apiVersion: manifest.apiVersion,
          kind: manifest.kind,
          name,
          namespace: namespace || undefined,
          manifest: manifest.kind === "CustomResourceDefinition" ? undefined : manifest,
        };
      });
  } catch {
    // Helm takes YAML that crdlift refuses, such as a repeated key.
    return [{ apiVersion, kind, name: /^ {2}name:\s*["']?([\w.:-]+)/m.exec(text)?.[1] ?? "" }];
  }
}
