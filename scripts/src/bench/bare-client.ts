// The yardsticks, as a program of their own. `ceiling` patches given names side by side, and `serial` lists the objects
// and patches them one at a time. `waves` sends given reads and patches, wave by wave. The rest try other requests in place of the
// ceiling's. None checks or retries anything.
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";

interface Item {
  metadata: { name: string };
}

const SUFFIXES: Record<string, string> = { status: "/status", unvalidated: "?fieldValidation=Ignore" };

const [mode = "", collection = "", pki, input = "", width = "1"] = process.argv.slice(2);
const read = (file: string): Buffer => readFileSync(`${pki}/${file}`);
const credentials = { ca: read("ca.crt"), cert: read("admin.crt"), key: read("admin.key") };
const agent = new Agent({ keepAlive: true, ...credentials });
const session = mode === "http2" ? connect(new URL(collection).origin, credentials) : undefined;
const accept = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`;

function send(url: string, method: string, headers: Record<string, string>, body?: string): Promise<string> {
  if (session)
    return text(session.request({ ":method": method, ":path": new URL(url).pathname, ...headers }).end(body));
  return new Promise((resolve, reject) => {
    const exchange = request(url, { agent, method, headers }, (response) => {
      let reply = "";
      response.setEncoding("utf8").on("data", (chunk: string) => (reply += chunk));
      response.on("end", () => (response.statusCode === 200 ? resolve(reply) : reject(new Error(reply))));
    });
    exchange.on("error", reject).end(body);
  });
}

function store(item: Item): Promise<string> {
  const url = `${collection}/${item.metadata.name}${SUFFIXES[mode] ?? ""}`;
  const reply = { accept: mode === "whole" ? "application/json" : accept("PartialObjectMetadata") };
  if (mode === "put") return send(url, "PUT", { ...reply, "content-type": "application/json" }, JSON.stringify(item));
  const [type, body] = mode === "json" ? ["json", "[]"] : ["merge", "{}"];
  return send(url, "PATCH", { ...reply, "content-type": `application/${type}-patch+json` }, body);
}

async function each<T>(items: T[], atOnce: number, work: (item: T) => Promise<unknown>): Promise<void> {
  const worker = async (): Promise<void> => {
    for (let item = items.pop(); item; item = items.pop()) await work(item);
  };
  items.reverse();
  await Promise.all(Array.from({ length: atOnce }, worker));
}

if (mode === "serial" || mode === "put") {
  let token = "";
  do {
    const url = `${collection}?limit=500&continue=${encodeURIComponent(token)}`;
    const reply = await send(url, "GET", {
      accept: mode === "put" ? "application/json" : accept("PartialObjectMetadataList"),
    });
    const page = JSON.parse(reply) as { items: Item[]; metadata: { continue?: string } };
    await each(page.items, mode === "put" ? Number(width) : 1, store);
    token = page.metadata.continue ?? "";
  } while (token);
} else if (mode === "waves") {
  const headers = { accept: accept("PartialObjectMetadata"), "content-type": "application/json-patch+json" };
  for (const wave of JSON.parse(readFileSync(input, "utf8")) as { path: string; body?: string }[][])
    await each(wave, Number(width), ({ path, body }) =>
      send(collection + path, body ? "PATCH" : "GET", body ? headers : {}, body),
    );
} else {
  await each(readFileSync(input, "utf8").split("\n"), Number(width), (name) => store({ metadata: { name } }));
}
agent.destroy();
session?.close();
