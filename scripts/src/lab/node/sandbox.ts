import { randomInt } from "node:crypto";
import { chmod, mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { V1EnvVar, V1KeyToPath, V1Volume, V1VolumeProjection } from "@kubernetes/client-node";
import { ApiFailure, type Api } from "../api.js";
import type { Container, Pod } from "./types.js";

type Files = Map<string, Buffer>;

const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

/** A pod's surroundings, made of plain folders and a loopback address of its own. */
export class Sandbox {
  readonly ip = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;

  constructor(
    private readonly api: Api,
    readonly pod: Pod,
    readonly dir: string,
  ) {}

  async writeVolumes(): Promise<void> {
    await mkdir(this.dir, { recursive: true });
    for (const volume of this.pod.spec.volumes ?? []) {
      const folder = join(this.dir, "volumes", volume.name);
      const sources = sourcesOf(volume);
      const files = sources && new Map((await Promise.all(sources.map((s) => this.project(s)))).flatMap((f) => [...f]));
      await mkdir(folder, { recursive: true });
      if (files) await writeAsKubelet(folder, files);
      else await chmod(folder, 0o777);
    }
  }

  terminationLog(container: Container): string {
    return join(this.dir, `${container.name}.termination-log`);
  }

  /** The container's command line and environment, with each mount path replaced by its folder. */
  async invocation(container: Container): Promise<{ argv: string[]; env: Record<string, string> }> {
    const { hostname, port } = new URL(this.api.server);
    const env: Record<string, string> = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    env.HOSTNAME = this.pod.metadata.name;
    const mounts = container.volumeMounts ?? [];
    if (mounts.some(({ mountPath }) => mountPath === SERVICE_ACCOUNT_DIR)) {
      env.KUBERNETES_SERVICE_ACCOUNT_DIR = SERVICE_ACCOUNT_DIR;
    }
    if (mounts.some(({ mountPath }) => mountPath === "/tmp")) env.TMPDIR = "/tmp";
    for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
      const data = await this.read(secretRef ? "secrets" : "configmaps", secretRef ?? configMapRef ?? {});
      for (const [key, value] of data) env[prefix + key] = value.toString();
    }
    for (const variable of container.env ?? []) {
      const value = variable.valueFrom ? await this.valueFrom(variable) : expand(variable.value ?? "", env);
      if (value !== undefined) env[variable.name] = value;
    }
    const remap = this.remapper(container);
    const argv = [...(container.command ?? ["node"]), ...(container.args ?? [])].map((arg) => remap(expand(arg, env)));
    return { argv, env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, remap(value)])) };
  }

  private remapper(container: Container): (text: string) => string {
    const folders = new Map([[container.terminationMessagePath ?? "", this.terminationLog(container)]]);
    for (const { name, mountPath, subPath = "" } of container.volumeMounts ?? []) {
      folders.set(mountPath.replace(/\/$/, ""), join(this.dir, "volumes", name, subPath));
    }
    const longestFirst = [...folders.keys()].sort((a, b) => b.length - a.length);
    const paths = longestFirst.map((path) => path.replace(/[^\w/-]/g, "\\$&")).join("|");
    const pattern = new RegExp(`(?<![\\w./-])(?:${paths})(?![\\w.-])`, "g");
    return (text) => text.replace(pattern, (path) => folders.get(path) ?? path);
  }

  private async valueFrom({ name, valueFrom }: V1EnvVar): Promise<string | undefined> {
    if (valueFrom?.fieldRef) return this.field(valueFrom.fieldRef.fieldPath);
    const reference = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef;
    if (!reference) throw new Error(`the lab cannot supply the variable ${name}`);
    const value = (await this.read(valueFrom?.secretKeyRef ? "secrets" : "configmaps", reference)).get(reference.key);
    if (!value && !reference.optional) throw new Error(`couldn't find key ${reference.key} in ${reference.name}`);
    return value?.toString();
  }

  private field(path: string): string {
    const { metadata, spec } = this.pod;
    const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
    if (map) return metadata[map as "labels" | "annotations"]?.[key] ?? "";
    const fields: Record<string, string | undefined> = {
      "metadata.name": metadata.name,
      "metadata.namespace": metadata.namespace,
      "metadata.uid": metadata.uid,
      "spec.nodeName": spec.nodeName,
      "spec.serviceAccountName": spec.serviceAccountName,
      "status.podIP": this.ip,
      "status.hostIP": "127.0.0.1",
    };
    return fields[path] ?? "";
  }

  private async project({ configMap, secret, downwardAPI, serviceAccountToken }: V1VolumeProjection): Promise<Files> {
    if (configMap) return select(await this.read("configmaps", configMap), configMap.items);
    if (secret) return select(await this.read("secrets", secret), secret.items);
    if (serviceAccountToken) return new Map([[serviceAccountToken.path, Buffer.from(await this.token())]]);
    const items = downwardAPI?.items ?? [];
    return new Map(items.map(({ path, fieldRef }) => [path, Buffer.from(this.field(fieldRef?.fieldPath ?? ""))]));
  }

  private async token(): Promise<string> {
    const { name, namespace, uid } = this.pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${this.pod.spec.serviceAccountName}/token`;
    const spec = { expirationSeconds: 86_400, boundObjectRef: { apiVersion: "v1", kind: "Pod", name, uid } };
    return (await this.api.send<{ status: { token: string } }>("POST", path, { spec })).status.token;
  }

  private async read(
    resource: "configmaps" | "secrets",
    source: { name?: string; optional?: boolean },
  ): Promise<Files> {
    type Data = Partial<Record<"data" | "binaryData", Record<string, string>>>;
    const path = `/api/v1/namespaces/${this.pod.metadata.namespace}/${resource}/${source.name}`;
    const { data = {}, binaryData = {} } = await this.api.send<Data>("GET", path).catch((error: unknown): Data => {
      if (!(error instanceof ApiFailure && error.status === 404)) throw error;
      if (source.optional) return {};
      throw new Error(`${resource.slice(0, -1)} "${source.name}" not found`);
    });
    const decode = (values: Record<string, string>, encoding: BufferEncoding): [string, Buffer][] =>
      Object.entries(values).map(([key, value]) => [key, Buffer.from(value, encoding)]);
    return new Map([...decode(data, resource === "secrets" ? "base64" : "utf8"), ...decode(binaryData, "base64")]);
  }
}

/** Any other kind of volume, a hostPath too, is an empty folder. */
function sourcesOf({ projected, configMap, secret, downwardAPI }: V1Volume): V1VolumeProjection[] | undefined {
  if (secret) return [{ secret: { ...secret, name: secret.secretName } }];
  return configMap || downwardAPI ? [{ configMap, downwardAPI }] : projected?.sources;
}

function select(files: Files, items: V1KeyToPath[] | undefined): Files {
  if (!items?.length) return files;
  return new Map(
    items.map(({ key, path }) => {
      const content = files.get(key);
      if (!content) throw new Error(`references non-existent key: ${key}`);
      return [path, content];
    }),
  );
}

/** The kubelet's layout: a dated folder, `..data` linking to it, and a link through that for each top entry. */
async function writeAsKubelet(folder: string, files: Files): Promise<void> {
  const dated = `..${new Date().toISOString().replace(/[-T:]/g, "_")}`;
  await mkdir(join(folder, dated));
  for (const [path, content] of files) {
    await mkdir(dirname(join(folder, dated, path)), { recursive: true });
    await writeFile(join(folder, dated, path), content, { mode: 0o444 });
  }
  const links = new Map([["..data", dated]]);
  for (const [top = ""] of [...files.keys()].map((path) => path.split("/"))) links.set(top, `..data/${top}`);
  for (const [name, target] of links) {
    // An earlier attempt, which stopped at a later volume, may have made it.
    await symlink(target, join(folder, name)).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "EEXIST") throw error;
    });
  }
}

function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (match, name?: string) => (name ? (env[name] ?? match) : "$"));
}
