import { writeFile } from "node:fs/promises";
import { stringify } from "yaml";

export async function writeKubeconfig(
  path: string,
  server: string,
  identity: { ca: string } & ({ cert: string; key: string } | { token: string }),
): Promise<void> {
  const user =
    "token" in identity
      ? { token: identity.token }
      : { "client-certificate-data": btoa(identity.cert), "client-key-data": btoa(identity.key) };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": btoa(identity.ca) } }],
    users: [{ name: "lab", user }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    "current-context": "lab",
  };
  await writeFile(path, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
}
