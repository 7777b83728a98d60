// The two yardsticks, as a program of their own: `ceiling` patches given names side by side, and `serial` lists the
// objects and patches them one at a time. Neither checks, retries or records anything.
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";

const [mode, collection = "", pki, namesFile = "", width = "1"] = process.argv.slice(2);
const read = (file: string): Buffer => readFileSync(`${pki}/${file}`);
const agent = new Agent({ keepAlive: true, ca: read("ca.crt"), cert: read("admin.crt"), key: read("admin.key") });
const accept = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`;

function send(url: string, method: string, headers: Record<string, string>, body?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const exchange = request(url, { agent, method, headers }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
      response.on("end", () => (response.statusCode === 200 ? resolve(text) : reject(new Error(text))));
    });
    exchange.on("error", reject).end(body);
  });
}

const patchHeaders = { "content-type": "application/merge-patch+json", accept: accept("PartialObjectMetadata") };
const patch = (name: string): Promise<string> => send(`${collection}/${name}`, "PATCH", patchHeaders, "{}");

if (mode === "ceiling") {
  const names = readFileSync(namesFile, "utf8").split("\n").reverse();
  const worker = async (): Promise<void> => {
    for (let name = names.pop(); name; name = names.pop()) await patch(name);
  };
  await Promise.all(Array.from({ length: Number(width) }, worker));
} else {
  let token = "";
  do {
    const url = `${collection}?limit=500&continue=${encodeURIComponent(token)}`;
    const page = JSON.parse(await send(url, "GET", { accept: accept("PartialObjectMetadataList") })) as {
      items: { metadata: { name: string } }[];
      metadata: { continue?: string };
    };
    for (const { metadata } of page.items) await patch(metadata.name);
    token = page.metadata.continue ?? "";
  } while (token);
}
agent.destroy();
