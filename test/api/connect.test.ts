import { once } from "node:events";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { createServer as createHttpServer, request } from "node:http";
import { connect, createServer, type Server } from "node:net";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { startRelay } from "../../scripts/src/lab/relay.js";
import { useApiServer } from "../support/api-server.js";
import { crdlift, exited } from "../support/cli.js";

const lab = useApiServer();
const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close()));

const pki = (file: string) => join(lab.dir, "pki", file);
const admin = () => ({ "client-certificate": pki("admin.crt"), "client-key": pki("admin.key") });
const trusted = () => ({ server: lab.server, "certificate-authority": pki("ca.crt") });
const toServer = (socket) => {
  const upstream = connect(Number(new URL(lab.server).port), "127.0.0.1");
  socket
    .on("error", () => upstream.destroy())
    .pipe(upstream.on("error", () => socket.destroy()))
    .pipe(socket);
};
/** Any command that needs the server would do. */
const reaches = async (kubeconfig: string, code = 0, env = {}, flags = []) =>
  exited(code, await crdlift(lab, ["backups", ...flags], { kubeconfig, env }));

async function listen(server: Server, host = "127.0.0.1"): Promise<number> {
  servers.push(server);
  await once(server.listen(0, host).unref(), "listening");
  return server.address().port;
}

async function file(content: object): Promise<string> {
  const path = join(await mkdtemp(join(lab.dir, "config-")), "config");
  await writeFile(path, JSON.stringify(content));
  return path;
}

function kubeconfig(cluster: object, user: object = admin()): Promise<string> {
  const contexts = [{ name: "lab", context: { cluster: "lab", user: "lab" } }];
  return file({
    clusters: [{ name: "lab", cluster }],
    users: [{ name: "lab", user }],
    contexts,
    "current-context": "lab",
  });
}

async function token(): Promise<string> {
  const account = `a${crypto.randomUUID().slice(0, 8)}`;
  await lab.kubectl(["create", "serviceaccount", account]);
  await lab.kubectl([
    "create",
    "rolebinding",
    account,
    "--clusterrole=cluster-admin",
    `--serviceaccount=default:${account}`,
  ]);
  return (await lab.kubectl(["create", "token", account])).stdout.trim();
}

test("several files in KUBECONFIG merge, the first wins, and paths are relative to their own file", async () => {
  const contexts = [{ name: "lab", context: { cluster: "lab", user: "lab", namespace: "kube-public" } }];
  const first = await file({
    contexts,
    clusters: [{ name: "lab", cluster: { server: lab.server, "certificate-authority": "../pki/ca.crt" } }],
  });
  const second = await kubeconfig(
    { server: "not a URL" },
    { "client-certificate": "../pki/admin.crt", "client-key": "../pki/admin.key" },
  );
  const files = [join(lab.dir, "absent"), first, second].join(delimiter);
  expect((await reaches(files)).summary).toContain("kube-public");
  expect((await reaches(files, 2, {}, ["--context=other"])).findings[0].message).toContain('no context "other"');
  expect((await reaches(second, 0, {}, [`--kubeconfig=${lab.kubeconfig}`])).summary).toContain("default");
});

test("an exec plugin gives the token, and a rejected one is never printed", async () => {
  const plugin = async (value: string) => {
    const credential = JSON.stringify({
      apiVersion: "client.authentication.k8s.io/v1",
      kind: "ExecCredential",
      status: { token: value },
    });
    const exec = {
      apiVersion: "client.authentication.k8s.io/v1",
      command: "sh",
      args: ["-c", 'echo "$ANSWER"'],
      env: [{ name: "ANSWER", value: credential }],
    };
    return kubeconfig(trusted(), { exec });
  };
  await reaches(await plugin(await token()));
  const rejected = await reaches(await plugin("hunter2-token"), 3, { CRDLIFT_DEBUG: "1" });
  expect(rejected.findings[0].message).toContain("rejected the credentials");
  expect(JSON.stringify(rejected)).not.toContain("hunter2");
});

test("a broken kubeconfig, or a plugin's broken answer, is not quoted", async () => {
  const path = await file({});
  await writeFile(path, "users:\n- user: {token: hunter2\n");
  expect(JSON.stringify(await reaches(path, 2))).not.toContain("hunter2");
  const garbled = await kubeconfig(trusted(), { exec: { command: "sh", args: ["-c", "echo hunter$((1+1))"] } });
  expect(JSON.stringify(await reaches(garbled, 3))).not.toContain("hunter2");
});

test("proxy-url is used", async () => {
  let tunnels = 0;
  const proxy = createHttpServer().on("connect", (_, socket) => {
    tunnels++;
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    toServer(socket);
  });
  await reaches(await kubeconfig({ ...trusted(), "proxy-url": `http://127.0.0.1:${await listen(proxy)}` }));
  expect(tunnels).toBe(1);
});

test("a server URL may have a path", async () => {
  const relay = await startRelay(lab, join(lab.dir, "relay"));
  const gateway = createHttpServer((incoming, outgoing) => {
    const [, rest] = incoming.url.split("/k8s/clusters/c-1");
    if (rest === undefined) return void outgoing.writeHead(404).end();
    incoming.pipe(request(relay.url + rest, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode))));
  });
  await reaches(await kubeconfig({ server: `http://127.0.0.1:${await listen(gateway)}/k8s/clusters/c-1/` }, {}));
  expect(relay.requests).toHaveLength(1);
  await relay.close();
});

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some((at) => at?.address === "::1");
(hasIpv6 ? test : test.skip)("an IPv6 host is reached (needs ::1)", async () => {
  const server = `https://[::1]:${await listen(createServer(toServer), "::1")}`;
  expect((await reaches(await kubeconfig({ ...trusted(), server, "tls-server-name": "localhost" }))).status).toBe(
    "unchanged",
  );
});

test("TLS is verified, by tls-server-name if given, unless the kubeconfig says otherwise", async () => {
  const env = { NODE_TLS_REJECT_UNAUTHORIZED: "0" };
  await reaches(await kubeconfig({ ...trusted(), "tls-server-name": "kubernetes.default.svc" }));
  for (const cluster of [{ ...trusted(), "tls-server-name": "other.example" }, { server: lab.server }]) {
    expect((await reaches(await kubeconfig(cluster), 3, env)).findings[0].message).toContain("cert");
  }
  await reaches(await kubeconfig({ server: lab.server, "insecure-skip-tls-verify": true }));
});

test("in a pod the API is reached directly, whatever HTTPS_PROXY says; with no credentials, nothing is tried", async () => {
  let proxied = 0;
  const proxy = `http://127.0.0.1:${await listen(createServer((socket) => void (proxied++, socket.destroy())))}`;
  const account = join(lab.dir, "account");
  await mkdir(account);
  for (const [name, content] of Object.entries({
    token: await token(),
    "ca.crt": lab.admin.ca,
    namespace: "default",
  })) {
    await writeFile(join(account, name), content);
  }
  const pod = {
    KUBERNETES_SERVICE_PORT: new URL(lab.server).port,
    KUBERNETES_SERVICE_ACCOUNT_DIR: account,
    HOME: account,
  };
  await reaches("", 0, {
    ...pod,
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    HTTPS_PROXY: proxy,
    NO_PROXY: "",
    NODE_USE_ENV_PROXY: "1",
  });
  expect(proxied).toBe(0);
  expect((await reaches("", 3, { ...pod, KUBERNETES_SERVICE_HOST: "" })).findings[0].message).toContain(
    "no cluster is configured",
  );
});
