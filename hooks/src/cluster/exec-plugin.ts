import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { parseObject } from "../model/json.js";
import type { ClusterEntry, ExecEntry } from "./kubeconfig-files.js";

/** What a credential plugin or an identity provider has issued. */
export interface Issued {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** Runs a kubeconfig's `exec` as kubectl does. The client library's own way gives it no terminal, so a prompt would hang. */
export async function runExecPlugin(exec: ExecEntry, cluster: ClusterEntry, signal: AbortSignal): Promise<Issued> {
  const { command, apiVersion, interactiveMode } = exec;
  const interactive = interactiveMode !== "Never" && isatty(0);
  if (interactiveMode === "Always" && !interactive)
    throw new Error(`${command} has interactiveMode Always, and standard input is not a terminal`);
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
  };
  const stdin = interactive ? "inherit" : "ignore";
  const child = spawn(command, exec.args ?? [], { env, signal, stdio: [stdin, "pipe", "inherit"] });
  const [answer, ended] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    throw new Error(`${command} is not installed. ${exec.installHint ?? ""}`.trim());
  });
  if (ended[0] !== 0) throw new Error(`${command} exited with ${String(ended[0] ?? ended[1])}`);
  // The answer is never quoted, since it may hold a token.
  const status = parseObject(answer)?.status as Issued | undefined;
  if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
  throw new Error(`the answer of ${command} is not an ExecCredential with a token, or a certificate and its key`);
}

function clusterInfo({ "certificate-authority": file, extensions, ...cluster }: ClusterEntry): object {
  return {
    ...cluster,
    "certificate-authority-data": cluster["certificate-authority-data"] || (file && readFileSync(file, "base64")),
    config: extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}
