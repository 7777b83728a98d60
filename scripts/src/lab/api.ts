import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Credentials } from "./certificates.js";

export class ApiFailure extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Listed {
  metadata: { uid: string; resourceVersion: string };
}

/** The lab's own client. It shares no code with what the lab is there to test. */
export class Api {
  private readonly agent: Agent;

  constructor(
    readonly server: string,
    credentials: Credentials,
  ) {
    this.agent = new Agent({ ...credentials, keepAlive: true });
  }

  async send<T>(method: string, path: string, body?: unknown): Promise<T> {
    const reply = await text(await this.open(method, path, body));
    return (reply.startsWith("{") ? JSON.parse(reply) : reply) as T;
  }

  async exists(path: string): Promise<boolean> {
    return this.send("GET", path).then(
      () => true,
      () => false,
    );
  }

  /** Reports each object of a collection, then each change, for ever. */
  async follow<T extends Listed>(path: string, seen: (object: T, gone: boolean) => void): Promise<never> {
    const known = new Map<string, T>();
    const report = (object: T, gone: boolean): void => {
      if (gone) known.delete(object.metadata.uid);
      else known.set(object.metadata.uid, object);
      seen(object, gone);
    };
    for (; ; await sleep(200)) {
      try {
        const { items, metadata } = await this.send<Listed & { items: T[] }>("GET", path);
        const listed = new Set(items.map((item) => item.metadata.uid));
        for (const [uid, object] of known) if (!listed.has(uid)) report(object, true);
        for (const item of items) report(item, false);
        const input = await this.open("GET", `${path}?watch=1&resourceVersion=${metadata.resourceVersion}`);
        for await (const line of createInterface({ input })) {
          const event = JSON.parse(line) as { type: string; object: T };
          if (event.type !== "ERROR") report(event.object, event.type === "DELETED");
        }
      } catch (error) {
        console.error(`watch of ${path}: ${String(error)}`);
      }
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async open(method: string, path: string, body?: unknown): Promise<IncomingMessage> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "content-length": Buffer.byteLength(payload),
      "user-agent": "lab",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.server + path, { method, headers, agent: this.agent }, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiFailure(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }
}
