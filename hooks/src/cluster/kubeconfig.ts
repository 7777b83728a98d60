import { readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { Agent, RequestOptions } from "node:https";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { InputError } from "../model/input-error.js";
import { CredentialsError, messageOf } from "./errors.js";
import { runExecPlugin, type Issued } from "./exec-plugin.js";
import {
  readContext,
  readKubeconfigs,
  type ClusterEntry,
  type Kubeconfig,
  type UserEntry,
} from "./kubeconfig-files.js";
import { oidcToken } from "./oidc.js";
import { proxyFromEnvironment } from "./proxy.js";
import type { Connection, Credentials } from "./transport.js";
import { secureContextFor } from "./trust.js";

export function fromKubeconfig(files: string[], contextName: string | undefined): Connection {
  return connectionTo(readKubeconfigs(files), contextName);
}

export function connectionTo(kubeconfig: Kubeconfig, contextName: string | undefined): Connection {
  const { cluster, user, namespace } = readContext(kubeconfig, contextName);
  if (!URL.canParse(addressOf(cluster)))
    throw new InputError("the cluster's server is not a URL", { file: kubeconfig.paths.join(", ") });
  return connection(cluster, user, namespace);
}

const addressOf = ({ server }: ClusterEntry): string => (/^https?:\/\//.test(server) ? server : `https://${server}`);

function connection(cluster: ClusterEntry, user: UserEntry = {}, namespace = ""): Connection {
  const server = new URL(addressOf(cluster));
  let issued: Issued | undefined;
  let current: { agent: Agent; certificate: string } | undefined;
  const credentials = async (signal: AbortSignal): Promise<Credentials> => {
    // What has no end is kept until the server rejects it, so that a plugin prompts only once.
    if (!issued || Date.parse(issued.expirationTimestamp ?? "") <= Date.now())
      issued = await issue(cluster, user, signal);
    // Stated, so that no environment variable can turn verification off.
    const options: RequestOptions = { rejectUnauthorized: true };
    await clientConfig(server, cluster, user, issued).applyToHTTPSOptions(options);
    // The library makes a new agent each time. Keep one, and its connections, while the certificate is the same.
    const certificate = (options.cert as Buffer | string | undefined)?.toString() ?? "";
    if (current?.certificate !== certificate) {
      current = { agent: Object.assign(options.agent as Agent, { keepAlive: true }), certificate };
      if (server.protocol === "https:") current.agent.options.secureContext = secureContextFor(options);
    }
    const headers = { ...(options.headers as OutgoingHttpHeaders), ...impersonation(user) };
    return { agent: current.agent, headers, auth: options.auth ?? undefined, forget: () => (issued = undefined) };
  };
  return {
    server,
    namespace,
    credentials: (signal) =>
      credentials(signal).catch((error: unknown) => {
        throw new CredentialsError(`no credentials: ${messageOf(error)}`);
      }),
  };
}

/** As in kubectl, a plugin is not run for a user who has credentials of another kind. */
async function issue(cluster: ClusterEntry, user: UserEntry, signal: AbortSignal): Promise<Issued> {
  if (user.source && user["auth-provider"]?.name === "oidc") return oidcToken(user.source, connection);
  const hasOther = user.token || user.tokenFile || user.username || user["client-key"] || user["client-key-data"];
  return user.exec && !hasOther ? runExecPlugin(user.exec, cluster, signal) : {};
}

function clientConfig(server: URL, cluster: ClusterEntry, user: UserEntry, issued: Issued): KubeConfig {
  const base64 = (pem: string | undefined): string | undefined => pem && Buffer.from(pem).toString("base64");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: "cluster",
      server: server.href,
      caFile: cluster["certificate-authority-data"] ? undefined : cluster["certificate-authority"],
      caData: cluster["certificate-authority-data"],
      // The library takes a plain-HTTP server, such as `kubectl proxy`, only with this set.
      skipTLSVerify: cluster["insecure-skip-tls-verify"] === true || server.protocol === "http:",
      tlsServerName: cluster["tls-server-name"],
      proxyUrl: cluster["proxy-url"] || proxyFromEnvironment(server, process.env),
    },
    {
      name: "user",
      certFile: user["client-certificate-data"] ? undefined : user["client-certificate"],
      certData: user["client-certificate-data"] || base64(issued.clientCertificateData),
      keyFile: user["client-key-data"] ? undefined : user["client-key"],
      keyData: user["client-key-data"] || base64(issued.clientKeyData),
      token: user.tokenFile ? readFileSync(user.tokenFile, "utf8").trim() : user.token || issued.token,
      username: user.username,
      password: user.password,
      authProvider: issued.token ? undefined : user["auth-provider"],
    },
  );
  return config;
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  // The server unescapes an extra's name, which often has a slash that no header's name may have.
  const escaped = (name: string): string => encodeURIComponent(name).replaceAll("(", "%28").replaceAll(")", "%29");
  const extras = Object.entries(user["as-user-extra"] ?? {});
  return {
    ...(user.as && { "Impersonate-User": user.as }),
    ...(user["as-uid"] && { "Impersonate-Uid": user["as-uid"] }),
    ...(user["as-groups"] && { "Impersonate-Group": user["as-groups"] }),
    ...Object.fromEntries(extras.map(([name, values]) => [`Impersonate-Extra-${escaped(name)}`, values])),
  };
}
