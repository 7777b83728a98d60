import { gunzipSync } from "node:zlib";
import type { Cluster } from "../../cluster/cluster.js";
import { ignoring } from "../../cluster/errors.js";
import { listAll } from "../../cluster/list.js";
import { pathOf, SECRETS } from "../../cluster/paths.js";
import { parseManifests } from "../../load/manifest.js";
import { isObject } from "../../model/json.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import type { HelmRevision } from "../../model/observed.js";
import type { Identity } from "../../model/settings.js";

interface StoredRelease {
  manifest?: string;
  hooks?: { manifest?: string }[];
}

const MAX_RELEASE_BYTES = 64 * 2 ** 20;

/** The Secrets in which Helm keeps a release, oldest first. Undefined when they may not be listed. */
export async function helmSecrets(cluster: Cluster, { namespace, release }: Identity): Promise<Metadata[] | undefined> {
  // No Helm release has a name that a label can't hold.
  if (release === undefined || !/^[\w.-]{1,63}$/.test(release)) return [];
  const options = { labelSelector: `owner=helm,name=${release}`, metadataOnly: true };
  const secrets = await listAll(cluster, pathOf(SECRETS, { namespace }), options).catch(ignoring(403));
  return secrets?.map(({ metadata }) => metadata).sort((a, b) => numberOf(a) - numberOf(b));
}

/** A release's revisions, with the objects whose text holds one of `mentions`. Undefined if any can't be read. */
export async function helmRevisions(
  cluster: Cluster,
  secrets: readonly Metadata[],
  mentions: readonly string[],
): Promise<HelmRevision[] | undefined> {
  const revisions: HelmRevision[] = [];
  for (const metadata of secrets) {
    const secret = await cluster.get<{ data?: { release?: string } }>(pathOf(SECRETS, metadata));
    if (secret === undefined) continue;
    const stored = decode(secret.data?.release ?? "");
    if (stored === undefined) return undefined;
    const texts = [stored.manifest, ...(stored.hooks ?? []).map(({ manifest }) => manifest)];
    const documents = texts.flatMap((text = "") => text.split(/^---(?=\s|$)/m));
    const objects = documents.flatMap((text) => objectsIn(text, mentions));
    revisions.push({ number: numberOf(metadata), status: metadata.labels?.status ?? "", objects });
  }
  return revisions;
}

function numberOf({ labels }: Metadata): number {
  return Number(labels?.version ?? 0);
}

function decode(data: string): StoredRelease | undefined {
  try {
    const bytes = Buffer.from(Buffer.from(data, "base64").toString(), "base64");
    const json = bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: MAX_RELEASE_BYTES }) : bytes;
    return JSON.parse(json.toString()) as StoredRelease;
  } catch {
    return undefined;
  }
}

/** A CRD can be a megabyte of YAML, and crdlift's own payload holds manifests as data, so heads are read first. */
function objectsIn(text: string, mentions: readonly string[]): HelmRevision["objects"] {
  const mentioned = mentions.filter((mention) => text.includes(mention));
  if (mentioned.length === 0) return [];
  const [apiVersion = "", kind = ""] = ["apiVersion", "kind"].map(
    (key) => new RegExp(`^${key}:\\s*["']?([\\w./-]+)`, "m").exec(text)?.[1],
  );
  if (kind === "CustomResourceDefinition") {
    const names = [...text.matchAll(/^\s+name:\s*["']?([\w.-]+)/gm)].map(([, name = ""]) => name);
    return mentioned.filter((name) => names.includes(name)).map((name) => ({ apiVersion, kind, name }));
  }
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
          manifest,
        };
      });
  } catch {
    // Helm takes YAML that crdlift refuses, such as a repeated key.
    return [{ apiVersion, kind, name: /^ {2}name:\s*["']?([\w.:-]+)/m.exec(text)?.[1] ?? "" }];
  }
}
