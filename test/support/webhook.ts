/* eslint-disable @typescript-eslint/no-explicit-any -- a review holds whatever the server sends */
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { readCredentials } from "../../scripts/src/lab/certificates.js";
import type { Lab } from "./lab.js";

/** A conversion or admission webhook on loopback, which drops every connection while `isUp` is false. */
export async function startWebhook(lab: Lab, respond: (request: any) => object) {
  const server = createServer(await readCredentials(join(lab.dir, "pki"), "server"), async (incoming, outgoing) => {
    if (!webhook.isUp) return void outgoing.destroy();
    const { apiVersion, kind, request } = (await json(incoming)) as any;
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, ...respond(request) } }));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const webhook = {
    isUp: true,
    clientConfig: {
      url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`,
      caBundle: Buffer.from(lab.admin.ca).toString("base64"),
    },
    close: () => server.close().closeAllConnections(),
  };
  return webhook;
}
