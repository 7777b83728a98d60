import { generateKeyPairSync, randomInt } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "./process.js";

export interface Credentials {
  ca: string;
  cert: string;
  key: string;
}

const OPENSSL_CONFIG = `
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[server]
subjectAltName = IP:127.0.0.1, IP:10.96.0.1, DNS:localhost, DNS:kubernetes.default.svc
extendedKeyUsage = serverAuth
[admin]
extendedKeyUsage = clientAuth
`;

/** Writes `ca`, `server`, `admin` and `proxy` (.crt and .key), and `service-account.key`. */
export async function createCertificates(pki: string): Promise<void> {
  await mkdir(pki, { recursive: true, mode: 0o700 });
  await writeFile(join(pki, "openssl.cnf"), OPENSSL_CONFIG);
  for (const name of ["ca", "server", "admin", "proxy", "service-account"]) {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    await writeFile(join(pki, `${name}.key`), privateKey.export({ type: "sec1", format: "pem" }), { mode: 0o600 });
  }
  const openssl = (line: string, input?: string): Promise<{ stdout: string }> =>
    run("openssl", line.split(" "), { cwd: pki, input });
  await openssl("req -config openssl.cnf -x509 -extensions ca -days 365 -key ca.key -subj /CN=lab -out ca.crt");
  // Its own issuer: whoever has a certificate from the proxy's may claim to be any user.
  await openssl(
    "req -config openssl.cnf -x509 -extensions admin -days 365 -key proxy.key -subj /CN=proxy -out proxy.crt",
  );
  for (const [name, subject] of Object.entries({ server: "/CN=server", admin: "/O=system:masters/CN=admin" })) {
    const request = await openssl(`req -config openssl.cnf -new -key ${name}.key -subj ${subject}`);
    const signer = `-CA ca.crt -CAkey ca.key -set_serial ${randomInt(2 ** 40)} -days 365`;
    await openssl(`x509 -req ${signer} -extfile openssl.cnf -extensions ${name} -out ${name}.crt`, request.stdout);
  }
}

export async function readCredentials(pki: string, name: "admin" | "server"): Promise<Credentials> {
  const read = (file: string): Promise<string> => readFile(join(pki, file), "utf8");
  return { ca: await read("ca.crt"), cert: await read(`${name}.crt`), key: await read(`${name}.key`) };
}
