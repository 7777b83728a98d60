import { writeFile } from "node:fs/promises";
import { stringify } from "yaml";

const base64 = (text: string): string => Buffer.from(text).toString("base64");

export async function writeKubeconfig(
  path: string,
  server: string,
  identity: { ca: string } & ({ cert: string; key: string } | { token: string }),
): Promise<void> {
  const user =
    "token" in identity
      ? { token: identity.token }
      : { "client-certificate-data": base64(identity.cert), "client-key-data": base64(identity.key) };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": base64(identity.ca) } }],
    users: [{ name: "lab", user }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    "current-context": "lab",
  };
  await writeFile(path, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
}
