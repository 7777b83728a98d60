import { expect, test } from "@jest/globals";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, run, useLab, waitFor } from "../../support/lab.js";

const lab = useLab();

const create = (object: object) => lab.kubectl(["create", "-f", "-"], { input: JSON.stringify(object) });

function pod(name: string, container: object, spec: object = {}) {
  const containers = [{ name: "main", image: "node:24-alpine", ...container }];
  return create({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec: { containers, ...spec } });
}

const containerOf = async (name: string) => (await lab.get("pod", name)).status.containerStatuses?.[0];

test("a pod runs with its files and variables, and leaves a log and a termination message", async () => {
  await lab.kubectl(["create", "configmap", "greeting", "--from-literal=text=hello"]);
  const script = `console.log(fs.readFileSync("/etc/greeting/text", "utf8"), process.argv[1]);
    fs.writeFileSync("/dev/termination-log", "bye"); process.exit(3)`;
  await pod(
    "once",
    {
      command: ["node", "-e", script, "$(NAME)"],
      env: [{ name: "NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
      volumeMounts: [{ name: "greeting", mountPath: "/etc/greeting" }],
    },
    { restartPolicy: "Never", volumes: [{ name: "greeting", configMap: { name: "greeting" } }] },
  );
  const ended = await waitFor("the exit", async () => (await containerOf("once"))?.state.terminated);
  expect(ended).toMatchObject({ exitCode: 3, message: "bye" });
  expect((await lab.kubectl(["logs", "once"])).stdout).toBe("hello once\n");
});

test("two pods listen on one port, pass their probes, and end when deleted", async () => {
  const container = {
    command: ["node", "-e", "http.createServer((_, response) => response.end()).listen(8080)"],
    readinessProbe: { httpGet: { port: 8080 } },
  };
  await Promise.all([pod("a", container), pod("b", container)]);
  await lab.kubectl(["wait", "--for=condition=Ready", "pod/a", "pod/b", "--timeout=2m"]);
  const { podIP } = (await lab.get("pod", "a")).status;
  await lab.kubectl(["delete", "pod", "a", "b"]);
  await expect(fetch(`http://${podIP}:8080`)).rejects.toThrow();
});

test("an image fails only on the nodes that a test names, until it is healed", async () => {
  await lab.addNode("sick");
  await lab.failImage({ image: "plugin:1", nodes: ["sick"], log: "no device\n" });
  await pod("well", { image: "plugin:1" }, { nodeName: "lab" });
  await pod("sick", { image: "plugin:1" }, { nodeName: "sick" });
  await waitFor("a restart", async () => (await containerOf("sick"))?.restartCount);
  expect((await lab.kubectl(["logs", "sick", "--previous"])).stdout).toBe("no device\n");
  expect((await containerOf("well")).ready).toBe(true);
  await lab.healImage("plugin:1");
  await waitFor("recovery", async () => (await containerOf("sick")).ready);
});

test("RBAC is on, and data outlives a restart of the API server", async () => {
  const KUBECONFIG = await lab.kubeconfigFor("default", "nobody");
  await lab.restartApiServer();
  const { stderr } = await lab.kubectl(["get", "secrets"], { env: { KUBECONFIG }, allowFailure: true });
  expect(stderr).toContain("Forbidden");
  expect(await lab.etcdGet("/registry/serviceaccounts/default/nobody")).toHaveLength(1);
});

test("a webhook's Service is not dialled at its cluster IP", async () => {
  await lab.kubectl(["create", "service", "clusterip", "guard", "--tcp=443"]);
  const webhook = {
    name: "guard.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: "default", name: "guard" } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["limitranges"] }],
  };
  const metadata = { name: "guard" };
  const apiVersion = "admissionregistration.k8s.io/v1";
  await create({ apiVersion, kind: "ValidatingWebhookConfiguration", metadata, webhooks: [webhook] });
  const input = JSON.stringify({ apiVersion: "v1", kind: "LimitRange", metadata });
  const refusal = async () => {
    const { stderr } = await lab.kubectl(["create", "--dry-run=server", "-f", "-"], { input, allowFailure: true });
    // The Service's Endpoints are made by a controller, which may still be reconnecting after the restart above.
    return stderr.includes('"guard" not found') ? undefined : stderr;
  };
  expect(await waitFor("the webhook", refusal)).toContain('no endpoints available for service "guard"');
});

test("programs are installed where micromamba is only a shell function, as its installer leaves it", async () => {
  const MAMBA_EXE = process.env.MAMBA_EXE || (await run("which", ["micromamba"])).stdout.trim();
  const env = { MAMBA_EXE, PATH: scratchFolder(), XDG_CACHE_HOME: scratchFolder() };
  const args = ["--import", "tsx", "scripts/src/lab/main.ts", "which", "jq"];
  const jq = (await run(process.execPath, args, { cwd: repositoryRoot, env })).stdout.trim();
  expect((await run(jq, ["-n", "1 + 1"])).stdout).toBe("2\n");
});
