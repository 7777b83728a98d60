import { once } from "node:events";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { createServer, request, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { parse, stringify } from "yaml";
import { connect } from "../../hooks/src/cluster/connect.js";
import { useApiServer } from "../support/api-server.js";
import { crdlift, exited, program } from "../support/cli.js";
import { run } from "../support/lab.js";

const lab = useApiServer();
const servers: Server[] = [];
let dir: string;
const at = (name: string) => join(dir, name);
const read = (name: string) => readFile(at(name), "utf8");
const EXEC = "client.authentication.k8s.io/v1";

/** A root, an intermediate that it signed, and a server's certificate from that. */
beforeAll(async () => {
  dir = await mkdtemp(join(lab.dir, "credentials-"));
  const openssl = (line: string) => run("openssl", line.split(" "), { cwd: dir });
  const config = join(lab.dir, "pki/openssl.cnf");
  for (const [name, signer] of [["root"], ["intermediate", "root"], ["server", "intermediate"]]) {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -subj /CN=${name}`;
    const extensions = `-extensions ${name === "server" ? name : "ca"} -days 1 -out ${name}.crt`;
    await openssl(`req -config ${config} ${key} ${signer ? `-out ${name}.csr` : `-x509 ${extensions}`}`);
    const issuer = `-CA ${signer}.crt -CAkey ${signer}.key -set_serial 2`;
    if (signer) await openssl(`x509 -req -in ${name}.csr ${issuer} -extfile ${config} ${extensions}`);
  }
});
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

async function serve(handler: Parameters<typeof createServer>[1]): Promise<string> {
  const cert = (await read("server.crt")) + (await read("intermediate.crt"));
  const server = createServer({ cert, key: await read("server.key") }, handler);
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A load balancer with a certificate of its own, in front of the API server. */
const frontend = () =>
  serve((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const upstream = request(lab.server + url, { method, headers, ca: lab.admin.ca });
    incoming
      .pipe(upstream)
      .on("response", (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
  });

async function kubeconfig(user: object, cluster: object = {}): Promise<string> {
  const path = at(crypto.randomUUID());
  const direct = { server: lab.server, "certificate-authority": "../pki/ca.crt" };
  const config = {
    clusters: [{ name: "lab", cluster: { ...direct, ...cluster } }],
    users: [{ name: "lab", user }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    "current-context": "lab",
  };
  await writeFile(path, `# mine\n${stringify(config)}`);
  return path;
}

let token: string;
beforeAll(async () => {
  const rules = [{ apiGroups: [""], resources: ["secrets"], verbs: ["list"] }];
  token = parse(await readFile(await lab.kubeconfigWith("default", "credentials", rules), "utf8")).users[0].user.token;
});

const reaches = async (file: string, code = 0, env = {}) =>
  exited(code, await crdlift(lab, ["backups"], { kubeconfig: file, env }));
const kubectlReaches = (file: string, env = {}) =>
  lab.kubectl(["get", "--raw=/api"], { env: { KUBECONFIG: file, ...env } });
const answer = (status: object) => JSON.stringify({ apiVersion: EXEC, kind: "ExecCredential", status });

function plugin(script: string, status: object = { token }, more: object = {}) {
  const env = [{ name: "ANSWER", value: answer(status) }];
  const args = ["-c", `cd ${dir}; ${script}; echo "$ANSWER"`];
  return { exec: { apiVersion: EXEC, interactiveMode: "IfAvailable", command: "sh", args, env, ...more } };
}

describe("trust", () => {
  async function inPod(server: string, ca: string | undefined, env = {}) {
    const account = await mkdtemp(at("account-"));
    await writeFile(join(account, "token"), token);
    if (ca !== undefined) await writeFile(join(account, "ca.crt"), ca);
    const service = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: new URL(server).port };
    return reaches("", 0, { ...service, KUBERNETES_SERVICE_ACCOUNT_DIR: account, HOME: account, ...env });
  }

  test("a CA that is not a root is trusted, from a kubeconfig and in a pod", async () => {
    const server = await frontend();
    const file = await kubeconfig({ token }, { server, "certificate-authority": "intermediate.crt" });
    await kubectlReaches(file);
    expect((await reaches(file)).status).toBe("unchanged");
    expect((await inPod(server, await read("intermediate.crt"))).status).toBe("unchanged");
  });

  test("with no CA the system's are trusted, and with one only that", async () => {
    const server = await frontend();
    const file = await kubeconfig({ token }, { server, "certificate-authority": undefined });
    const system = { SSL_CERT_FILE: at("root.crt") };
    await kubectlReaches(file, system);
    await reaches(file, 0, system);
    await inPod(server, undefined, { SSL_CERT_DIR: dir });
    expect((await reaches(file, 3)).findings[0].message).toContain("certificate");
    await reaches(await kubeconfig({ token }, { server }), 3, system);
  });
});

describe("a credential plugin", () => {
  test("prompts on the terminal, and reads the answer there", async () => {
    const file = await kubeconfig(plugin('echo "PIN:" >&2; read pin; [ "$pin" = 1234 ] || exit 1'));
    const command = `${process.execPath} ${program} backups --kubeconfig ${file}`;
    const { stdout } = await run("script", ["--quiet", "--return", "--command", command, "/dev/null"], {
      input: "1234\n",
    });
    expect(stdout).toContain("PIN:");
  });

  test("with no terminal fails at once, and its words are shown once", async () => {
    const failed = await reaches(await kubeconfig(plugin('echo "PIN:" >&2; read pin || exit 7')), 3);
    expect(failed.stderr.match(/PIN:/g)).toHaveLength(1);
    expect(failed.findings[0].message).toContain("sh exited with 7");
    const always = await kubeconfig(plugin(":", { token }, { interactiveMode: "Always" }));
    expect((await reaches(always, 3)).findings[0].message).toContain("not a terminal");
    const absent = await kubeconfig(plugin(":", {}, { command: "no-such-plugin", installHint: "Get it from IT." }));
    expect((await reaches(absent, 3)).findings[0].message).toContain("Get it from IT.");
  });

  test("is run again, once, when its token is rejected before it expires", async () => {
    const revoked = answer({ token: "revoked", expirationTimestamp: "2999-01-01T00:00:00Z" });
    const file = await kubeconfig(plugin(`[ -e runs ] || ANSWER='${revoked}'; echo run >> runs`));
    const cluster = await connect({ kubeconfig: file });
    await Promise.all(Array.from({ length: 8 }, () => cluster.request({ path: "/api" })));
    cluster.close();
    expect(await read("runs")).toBe("run\nrun\n");
  });

  test("may give a certificate", async () => {
    const status = { clientCertificateData: lab.admin.cert, clientKeyData: lab.admin.key };
    const { exec } = plugin(":", status);
    const args = ["-c", 'printf %s "$ANSWER"'];
    expect((await reaches(await kubeconfig({ exec: { ...exec, args } }))).status).toBe("unchanged");
  });

  test("is told of the cluster what kubectl tells it", async () => {
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "east" } }];
    const user = plugin('printf %s "$KUBERNETES_EXEC_INFO" > info', { token }, { provideClusterInfo: true });
    const file = await kubeconfig(user, { extensions, "tls-server-name": "localhost" });
    await kubectlReaches(file);
    const expected = JSON.parse(await read("info"));
    expect(expected.spec.cluster.config).toEqual({ audience: "east" });
    await reaches(file);
    expect(JSON.parse(await read("info"))).toEqual(expected);
  });
});

test("an expired OIDC token is refreshed, and kubectl can go on from the saved one", async () => {
  let valid = "first";
  const issuer: string = await serve(async (incoming, outgoing) => {
    const form = new URLSearchParams(await text(incoming));
    outgoing.setHeader("content-type", "application/json");
    if (incoming.method === "GET") return outgoing.end(JSON.stringify({ token_endpoint: `${issuer}/token` }));
    if (form.get("client_secret") !== "secret" || form.get("refresh_token") !== valid)
      return outgoing.writeHead(400).end(JSON.stringify({ error: "invalid_grant" }));
    // A ServiceAccount's token is a JWT that the API server accepts.
    outgoing.end(JSON.stringify({ access_token: "a", id_token: token, refresh_token: (valid = "second") }));
  });
  const config = {
    "idp-issuer-url": issuer,
    "idp-certificate-authority": at("root.crt"),
    "client-id": "cli",
    "client-secret": "secret",
    "id-token": `e30.${Buffer.from('{"exp":1}').toString("base64url")}.x`,
    "refresh-token": "first",
  };
  const user = { "auth-provider": { name: "oidc", config } };
  const file = await kubeconfig(user);
  await reaches(file);
  const saved = await readFile(file, "utf8");
  expect(saved).toContain("# mine");
  expect(parse(saved).users[0].user["auth-provider"].config).toEqual({
    ...config,
    "id-token": token,
    "refresh-token": "second",
  });
  await kubectlReaches(file);
  expect((await reaches(await kubeconfig(user), 3)).findings[0].message).toMatch(/invalid_grant.*log in again/);
});

test("the server sees the user, groups, UID and extras that are impersonated", async () => {
  const extra = { "example.com/scopes": ["view", "edit"] };
  const admin = { "client-certificate": "../pki/admin.crt", "client-key": "../pki/admin.key" };
  const file = await kubeconfig({ ...admin, as: "ci", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra });
  const cluster = await connect({ kubeconfig: file });
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const review = await cluster.request({ method: "POST", path: `/apis/${body.apiVersion}/selfsubjectreviews`, body });
  cluster.close();
  expect(review.status).toEqual({
    userInfo: { username: "ci", uid: "7", groups: ["a", "b", "system:authenticated"], extra },
  });
});
