import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent, request as forward } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { Credentials } from "./certificates.js";

export interface Relayed {
  method: string;
  url: string;
  body: string;
  /** Whether it asks to store or delete something, other than an Event. */
  isWrite: boolean;
  status?: number;
}

/** `drop` closes the connection unheard, and `drop-answer` once the server has acted. `store-nothing` makes a dry run of it. */
export type Fault = "drop" | "drop-answer" | "store-nothing" | { status: number; body?: object; retryAfter?: number };
export type Interceptor = (request: Relayed) => Promise<Fault | void> | Fault | void;

export interface Relay {
  url: string;
  kubeconfig: string;
  requests: Relayed[];
  /** Throws what the interceptor threw, such as a failed expectation. */
  close(): Promise<void>;
}

/** A loopback proxy to the real API server, as its administrator, that counts requests and can delay or break them. */
export async function startRelay(
  lab: { server: string; admin: Credentials },
  kubeconfig: string,
  intercept?: Interceptor,
): Promise<Relay> {
  const agent = new Agent({ ...lab.admin, keepAlive: true });
  const requests: Relayed[] = [];
  const thrown: unknown[] = [];
  const relay = async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    const { method = "GET", url = "/" } = incoming;
    const body = await buffer(incoming);
    const isWrite = method !== "GET" && !/dryRun=|accessreviews|\/events$/.test(url);
    const request: Relayed = { method, url, body: body.toString(), isWrite };
    requests.push(request);
    let fault: Fault | void;
    try {
      fault = await intercept?.(request);
    } catch (error) {
      thrown.push(error);
      throw error;
    }
    if (fault === "drop") return void outgoing.destroy();
    if (typeof fault === "object") return refuse(outgoing, fault);
    const headers = Object.fromEntries(Object.entries(incoming.headers).filter(([name]) => name !== "host"));
    const upstream = forward(lab.server + (fault === "store-nothing" ? `${url}&dryRun=All` : url), {
      method,
      headers,
      agent,
    }).end(body);
    const [answer] = (await once(upstream, "response")) as [IncomingMessage];
    request.status = answer.statusCode;
    const content = await buffer(answer);
    if (fault === "drop-answer") outgoing.destroy();
    else outgoing.writeHead(answer.statusCode ?? 502, answer.headers).end(content);
  };
  const server = await listen(relay);
  await writeFile(kubeconfig, proxyKubeconfig(server.url));
  const close = async (): Promise<void> => {
    await server.close();
    agent.destroy();
    if (thrown.length > 0) throw thrown[0];
  };
  return { url: server.url, kubeconfig, requests, close };
}

function refuse(outgoing: ServerResponse, { status, body, retryAfter }: Exclude<Fault, string>): void {
  const headers = retryAfter === undefined ? {} : { "retry-after": String(retryAfter) };
  outgoing.writeHead(status, headers).end(JSON.stringify(body ?? { message: "injected" }));
}

async function listen(
  handle: (incoming: IncomingMessage, outgoing: ServerResponse) => Promise<void>,
): Promise<Pick<Relay, "url" | "close">> {
  const inFlight = new Set<Promise<unknown>>();
  const server = createServer((incoming, outgoing) => {
    const exchange = handle(incoming, outgoing).catch(() => outgoing.destroy());
    inFlight.add(exchange);
    void exchange.then(() => inFlight.delete(exchange));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = async (): Promise<void> => {
    server.close().closeAllConnections();
    // A request whose client has died still reaches the server.
    await Promise.all(inFlight);
  };
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

/** For a loopback proxy, which takes no credentials. */
export function proxyKubeconfig(server: string): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "relay", cluster: { server } }],
    contexts: [{ name: "relay", context: { cluster: "relay" } }],
    "current-context": "relay",
  });
}
