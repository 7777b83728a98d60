import type { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { parseJson, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { clockOffset } from "./clock.js";
import {
  ApiError,
  ignoring,
  isApiError,
  messageOf,
  OverflowError,
  UnreachableError,
  type ApiStatus,
} from "./errors.js";
import { gate, type Gate } from "./gate.js";
import { withValuesHidden } from "./hide-values.js";
import type { Query, Request } from "./request.js";
import { retryDelay } from "./retry.js";
import { SchemaSwaps } from "./schema-swaps.js";
import { readBody, Transport, type Connection } from "./transport.js";

export interface ClusterOptions {
  /** Once it fires, requests and sleeps throw its reason. */
  signal?: AbortSignal;
  qps?: number;
  /** At most this many requests at once. */
  concurrency?: number;
  /** Anything but a GET is answered here, as forbidden, and never sent. */
  readOnly?: boolean;
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export const FIELD_MANAGER = "crdlift";
const CONTENT_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  apply: "application/apply-patch+yaml",
};
const METADATA_ONLY = {
  object: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
  list: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
};
const AFTER_OUTAGE_MS = 5_000;

/** The only door to the API server. It speaks raw JSON, because typed clients drop parts of a CRD and round int64. */
export class Cluster {
  /** How many 429s the server has sent. */
  throttled = 0;
  readonly swaps = new SchemaSwaps();
  private readonly transport: Transport;
  private readonly inTurn: Gate;
  private known = false;
  private clockOffsetMs = 0;
  private nextSlot = 0;
  private lastOutage = 0;
  private version?: Promise<number | undefined>;

  constructor(
    readonly connection: Connection,
    private readonly options: ClusterOptions = {},
  ) {
    this.transport = new Transport(connection);
    this.inTurn = gate(options.concurrency ?? Infinity);
    options.signal?.addEventListener("abort", () => this.close(), { once: true });
  }

  async request<T = KubeObject>(request: Request): Promise<T> {
    return parseJson((await this.text(request)) || "null") as T;
  }

  /** The body of a successful answer. Throws an ApiError or an UnreachableError once retrying is no use. */
  text(request: Request): Promise<string> {
    if (this.options.readOnly && (request.method ?? "GET") !== "GET")
      return Promise.reject(new ApiError(403, { message: "a read-only run sends no write" }));
    const answer = request.urgent ? this.withRetries(request) : this.inTurn(() => this.withRetries(request));
    return answer.catch(async (error: unknown) => {
      throw isApiError(error) && !request.isForHiding ? await withValuesHidden(this, request, error) : error;
    });
  }

  private async withRetries(request: Request): Promise<string> {
    const swapMs = this.swaps.msLeftAt(request.path);
    if (swapMs > 0) await this.sleep(swapMs);
    const started = Date.now();
    for (let attempt = 0; ; attempt++) {
      let retryAfterSeconds: number | undefined;
      if (!request.urgent) await this.takeTurn();
      try {
        const sent = Date.now();
        const response = await this.open(request);
        this.clockOffsetMs = clockOffset(response.headers.date, sent, Date.now());
        retryAfterSeconds = Number(response.headers["retry-after"]) || undefined;
        return await this.bodyOrError(response, request.mostBytes);
      } catch (error) {
        if (error instanceof OverflowError) throw error;
        if (!request.urgent) this.options.signal?.throwIfAborted();
        const failure = { error, attempt, elapsedMs: Date.now() - started, known: this.known, retryAfterSeconds };
        const isBehind = this.isWakingUp(error, attempt) || this.swaps.isLate(request.path, error);
        const wait = isBehind ? 500 : retryDelay(failure);
        if (wait === undefined || (request.urgent && attempt >= 2)) throw this.explained(error);
        await (request.urgent ? delay(wait) : this.sleep(wait));
      }
    }
  }

  /** Undefined when there is no such object. */
  get<T = KubeObject>(path: string): Promise<T | undefined> {
    return this.request<T>({ path }).catch(ignoring(404));
  }

  apply<T = KubeObject>(path: string, body: unknown, query: Query = {}): Promise<T> {
    const options = { fieldManager: FIELD_MANAGER, force: true, ...query };
    return this.request<T>({ method: "PATCH", patch: "apply", path, body, query: options });
  }

  mergePatch<T = KubeObject>(path: string, body: unknown, query: Query = {}): Promise<T> {
    const options = { fieldManager: FIELD_MANAGER, ...query };
    return this.request<T>({ method: "PATCH", patch: "merge", path, body, query: options });
  }

  /** Ends when the server ends it. An expired resourceVersion throws a 410. */
  async *watch<T = KubeObject>(path: string, query: Query = {}): AsyncGenerator<WatchEvent<T>> {
    const response = await this.open({ path, query: { watch: true, timeoutSeconds: 60, ...query } });
    if (response.statusCode !== 200) await this.bodyOrError(response);
    const lines = createInterface({ input: response });
    response.on("close", () => lines.close());
    try {
      for await (const line of lines) {
        const event = parseJson(line) as unknown as WatchEvent<T> | { type: "ERROR"; object: { code: number } };
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object as ApiStatus);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  /** The 34 of Kubernetes 1.34, or of a server that emulates it. Undefined if the server doesn't say. */
  minorVersion(): Promise<number | undefined> {
    return (this.version ??= this.get<{ minor?: string; emulationMinor?: string }>("/version")
      .catch(ignoring(403))
      // Managed clusters say "34+".
      .then((info) => parseInt(info?.emulationMinor || info?.minor || "") || undefined));
  }

  async sleep(ms: number): Promise<void> {
    const { signal } = this.options;
    await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }

  /** The time by the server's clock, to within a second. */
  now(): number {
    return Date.now() + this.clockOffsetMs;
  }

  close(): void {
    this.transport.close();
  }

  private async takeTurn(): Promise<void> {
    this.options.signal?.throwIfAborted();
    if (!this.options.qps) return;
    const slot = Math.max(this.nextSlot, performance.now());
    this.nextSlot = slot + 1_000 / this.options.qps;
    if (slot > performance.now()) await this.sleep(slot - performance.now());
  }

  private open({
    method = "GET",
    path,
    query = {},
    body,
    patch,
    metadataOnly,
    accept = "application/json, */*",
    urgent,
  }: Request): Promise<IncomingMessage> {
    const search = new URLSearchParams();
    for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));
    const bytes = body === undefined ? undefined : Buffer.from(stringifyJson(body));
    const content = bytes && {
      "content-type": patch ? CONTENT_TYPES[patch] : "application/json",
      "content-length": bytes.length,
    };
    return this.transport.open({
      method,
      path: search.size === 0 ? path : `${path}?${search.toString()}`,
      headers: {
        accept: metadataOnly ? METADATA_ONLY[metadataOnly] : accept,
        "user-agent": FIELD_MANAGER,
        ...content,
      },
      body: bytes,
      patienceMs: urgent ? 5_000 : this.known ? 75_000 : 15_000,
    });
  }

  private async bodyOrError(response: IncomingMessage, mostBytes?: number): Promise<string> {
    const code = response.statusCode ?? 0;

    const body = await readBody(response, mostBytes);
    if (code < 500 && code !== 401) this.known = true;
    if (code >= 200 && code < 300) return body;
    if (code === 429) this.throttled++;
    throw new ApiError(code, statusIn(body, code));
  }

  /** Just after an outage, "forbidden" and "not found" may only mean that the server's caches are still empty. */
  private isWakingUp(error: unknown, attempt: number): boolean {
    if (this.known && !isApiError(error) && (error as { code?: string }).code === "ECONNREFUSED") {
      this.lastOutage = Date.now();
    }
    const unsure = isApiError(error, 403) || (isApiError(error, 404) && !error.status.details?.name);
    return unsure && attempt < 100 && Date.now() - this.lastOutage < AFTER_OUTAGE_MS;
  }

  private explained(error: unknown): Error {
    const { origin } = this.connection.server;
    if (isApiError(error, 401)) return new UnreachableError(`the API server at ${origin} rejected the credentials`);
    if (isApiError(error)) return error;
    return new UnreachableError(`can't reach the API server at ${origin}: ${messageOf(error)}`);
  }
}

function statusIn(body: string, code: number): ApiStatus {
  try {
    const status = JSON.parse(body) as ApiStatus | null;
    if (typeof status?.message === "string") return status;
  } catch {
    // A proxy's error page, or the server's own plain-text 404.
  }
  return { message: `HTTP ${code}: ${body.trim().slice(0, 200)}` };
}
