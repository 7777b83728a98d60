import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { proxyKubeconfig } from "../../scripts/src/lab/relay.js";
import { scratchFolder } from "./helm-charts.js";
import type { Lab } from "./lab.js";

/** A way to the lab on which Helm looks like Flux: it keeps its revisions in flux-system, and writes as helm-controller. */
export async function withFluxKubeconfig(lab: Lab, work: (kubeconfig: string) => Promise<void>): Promise<void> {
  await lab.kubectl(["create", "namespace", "flux-system"]);
  const server = createServer(async (incoming, outgoing) => {
    const [{ url = "", method, headers }, body] = [incoming, await buffer(incoming)];
    const isStorage = /sh\.helm\.release|owner%3Dhelm/.test(url) || body.includes("sh.helm.release.v1");
    const path = (isStorage ? url.replace(/namespaces\/[^/]+/, "namespaces/flux-system") : url).replace(
      "fieldManager=helm",
      "$&-controller",
    );
    const options = { ...lab.admin, method, headers: { ...headers, "user-agent": "helm-controller" } };
    request(lab.server + path, options, (answer) =>
      pipeline(answer, outgoing.writeHead(answer.statusCode!, answer.headers), () => undefined),
    )
      .on("error", () => outgoing.destroy())
      .end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kubeconfig = join(scratchFolder(), "kubeconfig");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  writeFileSync(kubeconfig, proxyKubeconfig(url), { mode: 0o600 });
  await work(kubeconfig).finally(() => server.close().closeAllConnections());
}
