import http from "node:http";
import https from "node:https";
import { OverflowError } from "./errors.js";

export interface Credentials {
  agent: http.Agent;
  headers: http.OutgoingHttpHeaders;
  auth?: string;
  /** Called when the server has rejected them. */
  forget?(): void;
}

/** Where the API server is, and how to be known to it. */
export interface Connection {
  server: URL;
  /** The context's, or the pod's. */
  namespace: string;
  /** Called again from time to time, because tokens rotate. */
  credentials(signal: AbortSignal): Promise<Credentials>;
}

export interface Exchange {
  method: string;
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: Buffer;
  /** How long the server may stay silent. */
  patienceMs: number;
}

const CREDENTIALS_MAX_AGE_MS = 30_000;

/** Single HTTP exchanges on kept-alive connections, with no retries and no interpretation. */
export class Transport {
  private cached?: { at: number; credentials: Promise<Credentials> };
  private closing = new AbortController();
  private readonly agents = new Set<http.Agent>();
  private readonly inFlight = new Set<http.ClientRequest>();

  constructor(private readonly connection: Connection) {}

  async open(exchange: Exchange): Promise<http.IncomingMessage> {
    const asked = this.credentials();
    const credentials = await asked;
    const { agent, headers, auth } = credentials;
    this.agents.add(agent);
    const { protocol, hostname, port, pathname } = this.connection.server;
    return new Promise((resolve, reject) => {
      const request = (protocol === "http:" ? http : https).request({
        agent,
        auth,
        hostname: hostname.replace(/^\[|\]$/g, ""),
        port,
        method: exchange.method,
        path: pathname.replace(/\/$/, "") + exchange.path,
        headers: { ...headers, ...exchange.headers },
        timeout: exchange.patienceMs,
      });
      this.inFlight.add(request);
      request.on("close", () => this.inFlight.delete(request));
      request.on("timeout", () => request.destroy(new Error(`no answer in ${exchange.patienceMs / 1000} s`)));
      request.on("response", ({ statusCode }) => {
        // Of many requests that fail together, only the first asks for new credentials.
        if (statusCode !== 401 || this.cached?.credentials !== asked) return;
        this.cached = undefined;
        credentials.forget?.();
      });
      request.on("error", reject).on("response", resolve).end(exchange.body);
    });
  }

  close(): void {
    this.closing.abort();
    // The lock is still released after this.
    this.closing = new AbortController();
    for (const request of this.inFlight) request.destroy(new Error("the request was cancelled"));
    for (const agent of this.agents) agent.destroy();
  }

  private credentials(): Promise<Credentials> {
    if (!this.cached || Date.now() - this.cached.at > CREDENTIALS_MAX_AGE_MS) {
      // They don't age while a plugin waits for its user.
      const cached = { at: Infinity, credentials: this.connection.credentials(this.closing.signal) };
      this.cached = cached;
      cached.credentials.then(
        () => (cached.at = Date.now()),
        () => (this.cached = undefined),
      );
    }
    return this.cached.credentials;
  }
}

export function readBody(response: http.IncomingMessage, mostBytes = Infinity): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    response.on("data", (chunk: Buffer) => {
      if ((bytes += chunk.length) > mostBytes) response.destroy(new OverflowError());
      else chunks.push(chunk);
    });
    response.on("error", reject).on("end", () => resolve(Buffer.concat(chunks.splice(0)).toString("utf8")));
  });
}
