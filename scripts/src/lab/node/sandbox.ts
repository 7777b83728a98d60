import { lstatSync } from "node:fs";
import { chmod, cp, mkdir, symlink } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { V1EnvVar, V1KeyToPath, V1Volume, V1VolumeProjection } from "@kubernetes/client-node";
import { ApiFailure, type Api } from "../api.js";
import type { Launch } from "./host.js";
import type { Network } from "./network.js";
import type { Container, Pod } from "./types.js";
import { writeAsKubelet, type Files } from "./volume.js";

type Invocation = Pick<Launch, "argv" | "env" | "chroot">;

const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

/** A pod's surroundings, made of plain folders and an address of its own. */
export class Sandbox {
  readonly ip: string;
  private readonly written = new Map<string, Files>();

  constructor(
    private readonly api: Api,
    readonly pod: Pod,
    readonly dir: string,
    private readonly network: Network,
  ) {
    this.ip = network.newAddress();
  }

  async writeVolumes(): Promise<void> {
    await mkdir(this.dir, { recursive: true });
    for (const volume of this.pod.spec.volumes ?? []) await this.writeVolume(volume);
  }

  /** A Secret that has gone, or can't be read just now, keeps its last files. */
  async refreshSecrets(): Promise<void> {
    for (const volume of this.pod.spec.volumes ?? []) {
      if (volume.secret) await this.writeVolume(volume).catch(() => undefined);
    }
  }

  terminationLog(container: Container): string {
    return join(this.dir, `${container.name}.termination-log`);
  }

  /** For a program of this machine: each mount path in its command line and environment is replaced by its folder. */
  async remapped(container: Container): Promise<Invocation> {
    const { argv, env } = await this.command({ ...container, command: container.command ?? ["node"] });
    const folders = this.mounts(container);
    if (folders.has(SERVICE_ACCOUNT_DIR)) env.KUBERNETES_SERVICE_ACCOUNT_DIR ??= SERVICE_ACCOUNT_DIR;
    if (folders.has("/tmp")) env.TMPDIR ??= "/tmp";
    const longestFirst = [...folders.keys()].sort((a, b) => b.length - a.length);
    const paths = longestFirst.map((path) => path.replace(/[^\w/-]/g, "\\$&")).join("|");
    const pattern = new RegExp(`(?<![\\w./-])(?:${paths})(?![\\w.-])`, "g");
    const remap = (text: string): string => text.replace(pattern, (path) => folders.get(path) ?? path);
    const variables = Object.entries(env).map(([name, value]): [string, string] => [name, remap(value)]);
    return { argv: argv.map(remap), env: Object.fromEntries(variables), chroot: false };
  }

  /** For an image's own program: the pod's folder gets the image's files, and a link at each mount path that they lack. */
  async asRoot(container: Container, imageFolder: string): Promise<Invocation> {
    if (!container.command) throw new Error("the lab knows no image's entry point: give the container a command");
    await cp(imageFolder, this.dir, { recursive: true, force: false, dereference: true });
    for (const [path, folder] of this.mounts(container)) {
      const link = join(this.dir, resolve("/", path));
      await mkdir(dirname(link), { recursive: true });
      if (!lstatSync(link, { throwIfNoEntry: false })) await symlink(relative(dirname(link), folder), link);
    }
    return { ...(await this.command(container)), chroot: true };
  }

  private async writeVolume(volume: V1Volume): Promise<void> {
    const folder = join(this.dir, "volumes", volume.name);
    await mkdir(folder, { recursive: true });
    const sources = sourcesOf(volume);
    if (!sources) return chmod(folder, 0o777);
    const files = new Map((await Promise.all(sources.map((source) => this.project(source)))).flatMap((f) => [...f]));
    if (!isDeepStrictEqual(files, this.written.get(volume.name))) await writeAsKubelet(folder, files);
    this.written.set(volume.name, files);
  }

  /** The file or folder behind each of the container's mount paths. */
  private mounts(container: Container): Map<string, string> {
    const folders = new Map([[container.terminationMessagePath ?? "", this.terminationLog(container)]]);
    for (const { name, mountPath, subPath = "" } of container.volumeMounts ?? []) {
      folders.set(mountPath.replace(/\/$/, ""), join(this.dir, "volumes", name, subPath));
    }
    return folders;
  }

  private async command(container: Container): Promise<Omit<Invocation, "chroot">> {
    const { host, port } = this.network.apiServer;
    const env: Record<string, string> = { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port };
    env.HOSTNAME = this.pod.metadata.name;
    for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
      const data = await this.read(secretRef ? "secrets" : "configmaps", secretRef ?? configMapRef ?? {});
      for (const [key, value] of data) env[prefix + key] = value.toString();
    }
    for (const variable of container.env ?? []) {
      const value = variable.valueFrom ? await this.valueFrom(variable) : expand(variable.value ?? "", env);
      if (value !== undefined) env[variable.name] = value;
    }
    return { argv: [...(container.command ?? []), ...(container.args ?? [])].map((arg) => expand(arg, env)), env };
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

function expand(text: string, env: Record<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (match, name?: string) => (name ? (env[name] ?? match) : "$"));
}
