// An operator for Gadgets, with the habits of one built on controller-runtime. chart.ts sets its variables.
import console from "node:console";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import process from "node:process";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";

const { RELEASE, GROUP, VERSION, WEBHOOK, NAMESPACE, CERTIFICATES } = process.env;
const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, KUBERNETES_SERVICE_ACCOUNT_DIR } = process.env;
const CRD = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.${GROUP}`;
const GADGETS = `/apis/${GROUP}/${VERSION}/namespaces/${NAMESPACE}/gadgets`;

const account = (file) => readFileSync(`${KUBERNETES_SERVICE_ACCOUNT_DIR}/${file}`, "utf8");
const secret = (file) => readFileSync(`${CERTIFICATES}/${file}`);

async function open(method, path, body, type = "application/json") {
  const headers = { authorization: `Bearer ${account("token")}`, "content-type": type, "user-agent": "gadgets" };
  const request = https.request({ host, port, method, path, headers, ca: account("ca.crt") });
  const [response] = await once(request.end(JSON.stringify(body)), "response");
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${await text(response)}`);
  return response;
}

const send = async (...request) => json(await open(...request));

async function forEver(work, pauseMs) {
  for (; ; await sleep(pauseMs)) await work().catch((error) => console.error(error.message));
}

/** v1 has `size` where v2 has `replicas`. Only v1 has `tier`, and only v2 `zones`. */
function convert(object, apiVersion) {
  const { size, replicas, zones } = object.spec;
  if (object.apiVersion === apiVersion) return object;
  if (apiVersion.endsWith("/v2")) return { ...object, apiVersion, spec: { replicas: size } };
  if (zones) throw new Error(`${object.metadata.name} has zones, which v1 has no place for`);
  return { ...object, apiVersion, spec: { size: replicas } };
}

function review({ uid, objects, desiredAPIVersion }) {
  try {
    const convertedObjects = objects.map((object) => convert(object, desiredAPIVersion));
    return { uid, result: { status: "Success" }, convertedObjects };
  } catch ({ message }) {
    return { uid, result: { status: "Failure", message } };
  }
}

async function serveWebhook(incoming, outgoing) {
  if (WEBHOOK === "none" || WEBHOOK === "named") return outgoing.writeHead(404).end("404 page not found");
  const { apiVersion, kind, request } = await json(incoming);
  outgoing.setHeader("content-type", "application/json");
  outgoing.end(JSON.stringify({ apiVersion, kind, response: review(request) }));
}

/** As cert-controller does it: into a stanza that is there, and again whenever somebody takes it out. */
async function injectCa() {
  const crd = await send("GET", CRD);
  const clientConfig = crd.spec.conversion.webhook?.clientConfig;
  if (!clientConfig) throw new Error("the CRD has no webhook to inject the CA into");
  const caBundle = secret("ca.crt").toString("base64");
  if (clientConfig.caBundle === caBundle) return;
  clientConfig.caBundle = caBundle;
  await send("PUT", CRD, crd);
}

/** Only at its start, so that a test sees it if somebody takes the stanza away. */
async function addStanza() {
  const service = { namespace: NAMESPACE, name: "webhook", path: "/convert" };
  const clientConfig = { service, caBundle: secret("ca.crt").toString("base64") };
  const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
  await send("PATCH", CRD, { spec: { conversion } }, "application/merge-patch+json");
}

/** A typed update: it sends back the fields that its version has, and says what it understood. */
async function reconcile(gadget) {
  const { size, tier, replicas, zones } = gadget.spec;
  const spec = VERSION === "v1" ? { size, tier } : { replicas, zones };
  const reconciled = `${spec.size ?? spec.replicas} by ${RELEASE}`;
  const { name, annotations } = gadget.metadata;
  if (annotations?.reconciled === reconciled) return;
  const metadata = { ...gadget.metadata, annotations: { ...annotations, reconciled } };
  await send("PUT", `${GADGETS}/${name}`, { apiVersion: gadget.apiVersion, kind: gadget.kind, metadata, spec });
}

async function reconcileUntilChange() {
  const { items, metadata } = await send("GET", GADGETS);
  await Promise.all(items.map(reconcile));
  const watch = await open("GET", `${GADGETS}?watch=1&resourceVersion=${metadata.resourceVersion}`);
  await once(watch, "readable");
  watch.destroy();
}

const SNICallback = (_, use) => use(null, createSecureContext({ cert: secret("tls.crt"), key: secret("tls.key") }));
https.createServer({ SNICallback }, serveWebhook).listen(9443);

let isReady = WEBHOOK !== "injected";
if (WEBHOOK === "injected") void forEver(() => injectCa().then(() => (isReady = true)), 500);
if (WEBHOOK === "added") await addStanza();
http.createServer((_, outgoing) => outgoing.writeHead(isReady ? 200 : 503).end()).listen(8081);
await forEver(reconcileUntilChange, 200);
