import { readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parse, parseDocument, YAMLError } from "yaml";
import { InputError } from "../model/input-error.js";
import { messageOf, UnreachableError } from "./errors.js";

export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  extensions?: { name: string; extension?: unknown }[] | null;
}

export interface ExecEntry {
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  apiVersion?: string;
  installHint?: string;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
  provideClusterInfo?: boolean;
}

/** Where a user is defined. */
export interface UserSource {
  file: string;
  name: string;
}

type ProviderConfig = Record<string, string | undefined>;

export interface UserEntry {
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]> | null;
  "auth-provider"?: { name?: string; config?: ProviderConfig | null };
  exec?: ExecEntry;
  source?: UserSource;
}

interface KubeconfigFile {
  "current-context"?: string;
  clusters?: { name: string; cluster?: ClusterEntry }[] | null;
  users?: { name: string; user?: UserEntry }[] | null;
  contexts?: { name: string; context?: { cluster: string; user?: string; namespace?: string } }[] | null;
}

export interface Kubeconfig {
  paths: string[];
  files: KubeconfigFile[];
}

export function readKubeconfigs(paths: string[]): Kubeconfig {
  return { paths, files: paths.map(readKubeconfig) };
}

export function contextNames({ files }: Kubeconfig): string[] {
  return [...new Set(files.flatMap((file) => file.contexts ?? []).map(({ name }) => name))];
}

export function currentContext({ files }: Kubeconfig): string | undefined {
  return files.map((file) => file["current-context"]).find(Boolean);
}

/** Merges as kubectl does: the first file to define a name wins, and paths are relative to their own file. */
export function readContext(
  { paths, files }: Kubeconfig,
  requested: string | undefined,
): { cluster: ClusterEntry; user: UserEntry; namespace: string } {
  const location = { file: paths.join(", ") };
  const name = requested ?? currentContext({ paths, files });
  if (!name) throw new UnreachableError(`${location.file} has no current context: pass --context`);
  const context = files.flatMap((file) => file.contexts ?? []).find((entry) => entry.name === name)?.context;
  if (!context) throw new InputError(`there is no context "${name}"`, location);
  const cluster = files.flatMap((file) => file.clusters ?? []).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster?.server) throw new InputError(`context "${name}" has no cluster with a server`, location);
  const user = files.flatMap((file) => file.users ?? []).find((entry) => entry.name === context.user)?.user;
  return { cluster, user: user ?? {}, namespace: context.namespace || "default" };
}

/** As the file has it now: another program may have refreshed the tokens. */
export function readProviderConfig({ file, name }: UserSource): ProviderConfig {
  return readKubeconfig(file).users?.find((entry) => entry.name === name)?.user?.["auth-provider"]?.config ?? {};
}

export function saveProviderConfig({ file, name }: UserSource, changes: ProviderConfig): void {
  const index = readKubeconfig(file).users?.findIndex((entry) => entry.name === name);
  const document = parseDocument(readFileSync(file, "utf8"));
  for (const [key, value] of Object.entries(changes))
    document.setIn(["users", index, "user", "auth-provider", "config", key], value);
  writeFileSync(file, document.toString({ lineWidth: 0 }));
}

function readKubeconfig(file: string): KubeconfigFile {
  try {
    const config = (parse(readFileSync(file, "utf8"), { merge: true, logLevel: "error" }) ?? {}) as KubeconfigFile;
    const absolute = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
    for (const { cluster } of config.clusters ?? []) {
      if (cluster) cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
    }
    for (const { name, user } of config.users ?? []) {
      if (!user) continue;
      user.source = { file, name };
      for (const key of ["client-certificate", "client-key", "tokenFile"] as const) user[key] = absolute(user[key]);
      if (user.exec?.command.includes("/")) user.exec.command = resolve(dirname(file), user.exec.command);
    }
    return config;
  } catch (error) {
    // The parser's own message quotes the line, which may hold a token.
    if (error instanceof YAMLError) throw new InputError("is not valid YAML", { file, line: error.linePos?.[0].line });
    throw new InputError(`is not a usable kubeconfig: ${messageOf(error)}`, { file });
  }
}
