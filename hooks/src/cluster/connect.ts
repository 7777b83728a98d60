import { existsSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { Agent } from "node:https";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { InputError } from "../model/input-error.js";
import { Cluster, type ClusterOptions } from "./cluster.js";
import { UnreachableError } from "./errors.js";
import type { Connection } from "./transport.js";
import { secureContextFor } from "./trust.js";

export interface ConnectOptions extends ClusterOptions {
  kubeconfig?: string;
  context?: string;
}

/** Finds credentials as kubectl does, except that it never falls back to localhost. It sends nothing. */
export async function connect(options: ConnectOptions = {}): Promise<Cluster> {
  const files = kubeconfigFiles(options.kubeconfig);
  if (files.length > 0) {
    const { fromKubeconfig } = await import("./kubeconfig.js");
    return new Cluster(fromKubeconfig(files, options.context), options);
  }
  const connection = options.context === undefined ? fromPod() : undefined;
  if (connection) return new Cluster(connection, options);
  throw new UnreachableError("no cluster is configured: pass --kubeconfig, or set KUBECONFIG");
}

export function kubeconfigFiles(explicit: string | undefined): string[] {
  if (explicit !== undefined) {
    if (!existsSync(explicit)) throw new InputError("no such kubeconfig", { file: explicit });
    return [explicit];
  }
  const listed = process.env.KUBECONFIG;
  return (listed ? listed.split(delimiter) : defaultFiles()).filter((file) => existsSync(file));
}

function defaultFiles(): string[] {
  try {
    return [join(homedir(), ".kube", "config")];
  } catch {
    // A pod's arbitrary UID has no home.
    return [];
  }
}

/** The API is reached directly: a proxy in a pod's environment is for the world outside. */
function fromPod(): Connection | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const account = process.env.KUBERNETES_SERVICE_ACCOUNT_DIR ?? "/var/run/secrets/kubernetes.io/serviceaccount";
  const file = (name: string): string => join(account, name);
  if (!host || !existsSync(file("token"))) return undefined;
  // A cluster whose certificate the system trusts may give its pods an empty bundle, or none.
  const ca = (existsSync(file("ca.crt")) && readFileSync(file("ca.crt"), "utf8")) || undefined;
  const agent = new Agent({ keepAlive: true, rejectUnauthorized: true, secureContext: secureContextFor({ ca }) });
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    namespace: existsSync(file("namespace")) ? readFileSync(file("namespace"), "utf8").trim() : "default",
    credentials: async () => {
      const token = await readFile(file("token"), "utf8");
      return { agent, headers: { authorization: `Bearer ${token.trim()}` } };
    },
  };
}
