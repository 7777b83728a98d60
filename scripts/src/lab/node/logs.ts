import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { ContainerRunner } from "./container.js";

export type FindContainer = (namespace: string, pod: string, container: string) => ContainerRunner | undefined;

/** The one endpoint of a kubelet that the lab has: `/containerLogs/NAMESPACE/POD/CONTAINER`. */
export async function serveLog(find: FindContainer, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { pathname, searchParams: query } = new URL(request.url ?? "", "https://node");
  const [, endpoint, namespace = "", pod = "", name = ""] = pathname.split("/");
  const container = endpoint === "containerLogs" ? find(namespace, pod, name) : undefined;
  if (!container) return void response.writeHead(404).end("not found");

  const previous = query.get("previous") === "true";
  const file = container.logFile(previous);
  const read = (): Promise<Buffer | undefined> => readFile(file).catch(() => undefined);
  let log = await read();
  if (!log) {
    const reason = previous ? "has no previous terminated container" : "is waiting to start";
    return void response.writeHead(400).end(`container "${name}" in pod "${pod}" ${reason}`);
  }
  response.writeHead(200, { "content-type": "text/plain" });
  response.write(tail(log, query.get("tailLines")).subarray(0, Number(query.get("limitBytes") ?? Infinity)));
  for (let following = query.get("follow") === "true"; following && !response.destroyed; await sleep(200)) {
    following = container.running && container.logFile() === file;
    const longer: Buffer = (await read()) ?? log;
    response.write(longer.subarray(log.length));
    log = longer;
  }
  response.end();
}

function tail(log: Buffer, lines: string | null): Buffer {
  if (lines === null) return log;
  const all = log.toString().split(/(?<=\n)/);
  return Buffer.from(all.slice(Math.max(0, all.length - Number(lines))).join(""));
}
