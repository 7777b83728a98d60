import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { connect } from "../../../hooks/src/cluster/connect.js";
import { examine } from "../../../hooks/src/doctor/diagnose.js";
import type { Finding } from "../../../hooks/src/model/finding.js";
import { crdlift, exited } from "../../support/cli.js";
import { crdWith } from "../../support/crd.js";
import { writeChart } from "../../support/helm-charts.js";
import { HelmRelease } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { followRemedy } from "../../support/remedy.js";
import { startWebhook } from "../../support/webhook.js";
import { ago, openCrd, put, workload } from "./states.js";

const lab = useLab();
let cluster: Cluster;
beforeAll(async () => void (cluster = await connect({ kubeconfig: lab.kubeconfig })));
afterAll(() => cluster.close());

/** Waits until all that the doctor says of the release of this name and namespace is this. With nothing, until it is healthy. */
async function says(name: string, ...expected: object[]): Promise<Finding[]> {
  const look = async () => {
    const { findings } = await examine(cluster, { namespace: name, release: name });
    expect(findings).toMatchObject(expected);
    return findings;
  };
  return waitFor("the doctor", () => look().catch(() => false), { intervalMs: 1_000, timeoutMs: 90_000 }).catch(look);
}
const error = (code: string, message: RegExp) => ({ code, severity: "error", message: expect.stringMatching(message) });
const warning = (code: string, message: RegExp) => ({ ...error(code, message), severity: "warning" });

const group = (name: string) => `${name}.example.com`;
const widget = (name: string, more: object = {}) => ({
  apiVersion: `${group(name)}/v1`,
  kind: "Widget",
  metadata: { name: "one" },
  ...more,
});

/** A release that owns one CRD, so that no other test's is looked at. */
async function install(name: string, files: Record<string, object> = {}, crd = openCrd("Widget", group(name))) {
  const chart = writeChart({ crdlift: false, files: { "templates/crd.yaml": crd, ...files } });
  await new HelmRelease(lab, "helm3", name).install(chart);
  await lab.kubectl(["wait", "--for=condition=Established", `crd/${crd.metadata.name}`]);
}

/** A ready operator that runs this every half second, and logs what it gives as an error. */
const operator = (step: string) => {
  const script = `setInterval(async () => { const said = await (${step})(); if (said) console.log(JSON.stringify({ level: "error", ts: new Date(), error: said })); }, 500)`;
  return workload("Deployment", "operator", "node:22", { container: { command: ["node", "-e", script] } });
};

async function grant(name: string): Promise<void> {
  await lab.kubectl(["create", "clusterrole", name, "--verb=list,watch", `--resource=widgets.${group(name)}`]);
  await lab.kubectl([
    "create",
    "clusterrolebinding",
    name,
    `--clusterrole=${name}`,
    `--serviceaccount=${name}:default`,
  ]);
}

test.concurrent("objects can't be read at one version, although the webhook answers", async () => {
  let converts = false;
  const webhook = await startWebhook(lab, ({ objects, desiredAPIVersion: apiVersion }) => ({
    result: converts ? { status: "Success" } : { status: "Failure", message: "no kind is registered" },
    convertedObjects: objects.map((object: object) => ({ ...object, apiVersion })),
  }));
  const { clientConfig } = webhook;
  const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
  await install("reads", {}, openCrd("Widget", group("reads"), ["v1beta1", "v1"], { conversion }));
  await put(lab, "reads", widget("reads"));
  await says("reads", error("version-unreadable", /at v1beta1: .*no kind is registered/));
  converts = true;
  await says("reads");
  webhook.close();
});

test.concurrent("a ready operator keeps logging that it is forbidden to list its kind", async () => {
  const list = `() => new Promise((resolve) => {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, KUBERNETES_SERVICE_ACCOUNT_DIR: dir } = process.env;
    const read = (file) => require("fs").readFileSync(dir + "/" + file, "utf8");
    const options = { host, port, ca: read("ca.crt"), headers: { authorization: "Bearer " + read("token") } };
    require("https").get({ ...options, path: "/apis/${group("rbac")}/v1/widgets" }, async (answer) =>
      resolve((await require("stream/consumers").json(answer)).message));
  })`;
  await install("rbac");
  await put(lab, "rbac", operator(list));
  await says(
    "rbac",
    error("permission-missing", /rbac:default is forbidden to list widgets.rbac.example.com across the cluster$/),
    warning("kind-unwatched", /\(default\) may list and watch widgets.rbac/),
  );
  await grant("rbac");
  await says("rbac");
});

test.concurrent(
  "a ready operator keeps logging an error that no check knows, and a tenant's string in it",
  async () => {
    await install("logs");
    await grant("logs");
    await put(
      lab,
      "logs",
      widget("logs", { spec: { password: "hunter2" } }),
      operator('() => "can not log in with hunter2"'),
    );
    await says("logs", warning("error-repeated", /logged this \d+ times: .*can not log in with hunter2/));
    const { found, summary } = await crdlift(lab, ["doctor", "--release=logs", "--namespace=logs"]);
    expect(found("error-repeated")[0].message).toContain("can not log in with (hidden)");
    expect(summary).toContain(
      "Tried: a search of the logs, access reviews of the operator, dry runs of writes, reads at",
    );
    await put(lab, "logs", operator("() => undefined"));
    await says("logs");
  },
);

test.concurrent("an admission webhook has a certificate that the server doesn't trust", async () => {
  const webhook = await startWebhook(lab, () => ({ allowed: true }));
  const configuration = (clientConfig: object) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "admits" },
    webhooks: [
      {
        name: group("admits"),
        clientConfig,
        rules: [{ apiGroups: [group("admits")], apiVersions: ["*"], resources: ["widgets"], operations: ["*"] }],
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
      },
    ],
  });
  const spec = { type: "object", required: ["size"], properties: { size: { type: "integer", minimum: 3 } } };
  const schema = { type: "object", required: ["spec"], properties: { spec } };
  await install("admits", {}, crdWith(schema, "Widget", group("admits"), ["v1"]));

  // Left from an earlier install, with no object to try it on.
  await put(lab, "admits", configuration({ service: { namespace: "admits", name: "gone" } }));
  const [down] = await says(
    "admits",
    error("admission-webhook-down", /Service admits\/gone has no ready endpoint/),
    error("write-rejected", /^no object can be created: .*service "gone" not found/),
  );
  await followRemedy(lab, down);
  await says("admits");

  await put(lab, "admits", widget("admits", { spec: { size: 3 } }), configuration({ url: webhook.clientConfig.url }));
  await says("admits", { ...error("write-rejected", /x509: /), object: "admits/one" });
  await put(lab, "admits", configuration(webhook.clientConfig));
  await says("admits");
  const { writes } = exited(0, await crdlift(lab, ["doctor", "--release=admits", "--namespace=admits"]));
  expect(writes).toEqual([]);
  webhook.close();
});

test.concurrent("conditions that no check knows, and a policy that is ready with nothing to work on", async () => {
  const said = (condition: object) => ({ status: { conditions: [{ lastTransitionTime: ago(10), ...condition }] } });
  const issuer = (condition: object) => ({ ...widget("issuers", said(condition)), kind: "Issuer" });
  await put(lab, "default", openCrd("Issuer", group("issuers")));
  await install("said", { "templates/issuer.yaml": issuer({ type: "Signed", status: "False", reason: "NoCa" }) });
  await put(
    lab,
    "said",
    widget("said", said({ type: "Ready", status: "True", reason: "NoGPUNodes", message: "none" })),
  );
  await says("said", warning("condition-failed", /^has Ready=True \(NoGPUNodes\): none$/), {
    ...warning("condition-failed", /Signed=False \(NoCa\)/),
    object: "Issuer said/one",
  });
  await put(lab, "said", widget("said", said({ type: "Ready", status: "True", reason: "Reconciled" })));
  await lab.apply(issuer({ type: "Signed", status: "True" }), "said");
  await says("said");
});

test("OLM v1's extension has failed, and owns a CRD", async () => {
  const olm = "olm.operatorframework.io";
  const extension = (conditions: object[]) => ({
    apiVersion: `${olm}/v1`,
    kind: "ClusterExtension",
    metadata: { name: "gpu" },
    spec: { namespace: "olm" },
    status: { conditions: [{ type: "Deprecated", status: "False", reason: "Deprecated" }, ...conditions] },
  });
  await put(lab, "default", openCrd("ClusterExtension", olm, ["v1"], { scope: "Cluster" }));
  await install("olm");
  const retrying = { type: "Progressing", status: "True", reason: "Retrying", message: "no bundles found" };
  await put(lab, "olm", extension([retrying, { type: "Installed", status: "False", reason: "Failed" }]));
  await says("olm", { ...error("olm-not-ready", /Retrying\): no bundles found/), object: "ClusterExtension gpu" });
  const succeeded = ["Progressing", "Installed"].map((type) => ({ type, status: "True", reason: "Succeeded" }));
  await put(lab, "olm", extension(succeeded));
  await says("olm");

  const crd = openCrd("Driver", group("olm"));
  await put(lab, "olm", { ...crd, metadata: { ...crd.metadata, labels: { [`${olm}/owner-name`]: "gpu" } } });
  const chart = writeChart({ crdlift: false, files: { "crds/a.yaml": openCrd("Driver", group("olm"), ["v1", "v2"]) } });
  expect((await crdlift(lab, ["plan", `--crds=${chart}`])).found("olm-managed")).toHaveLength(1);
  const status = await crdlift(lab, ["status", "--release=gpu"]);
  expect(status).toMatchObject({ clusters: [{ crds: [{ owners: [{ tool: "OLM", release: "gpu" }] }] }] });
});

test("a node's label is paused, where the DaemonSet wants true", async () => {
  const label = "nvidia.com/gpu.deploy.device-plugin";
  await lab.addNode("gpu", { labels: { "nvidia.com/gpu.present": "true", [label]: "paused-for-driver-upgrade" } });
  await install("paused");
  await grant("paused");
  await put(
    lab,
    "paused",
    workload("DaemonSet", "nvidia-device-plugin", "a:1", { pod: { nodeSelector: { [label]: "true" } } }),
  );
  await says("paused", error("gpu-node-skipped", /=true \(the node has paused-for-driver-upgrade\)$/));
  await lab.kubectl(["label", "node", "gpu", `${label}=true`, "--overwrite"]);
  await says("paused");
});

test("the namespace is Terminating, behind an APIService that is down", async () => {
  const service = { namespace: "default", name: "gone" };
  const spec = { group: group("metrics"), version: "v1", service, groupPriorityMinimum: 100, versionPriority: 100 };
  const metadata = { name: `v1.${group("metrics")}` };
  await put(lab, "ending", { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", metadata, spec } as never);
  await says("said", warning("apiservice-down", /ServiceNotFound/));
  await lab.kubectl(["delete", "namespace", "ending", "--wait=false"]);
  const doctor = () => crdlift(lab, ["doctor", "--namespace=ending"]);
  const { found } = await waitFor("the namespace's condition", async () => {
    const outcome = await doctor();
    return outcome.found("namespace-terminating")[0]?.message.includes(`${group("metrics")}/v1`) && outcome;
  });
  expect(found("nothing-found")).toEqual([]);
  expect(found("apiservice-down")).toMatchObject([{ severity: "error", object: `APIService ${metadata.name}` }]);
  await followRemedy(lab, found("apiservice-down")[0]);
  await says("said");
});
