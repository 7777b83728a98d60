import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls, { type SecureContext, type SecureContextOptions } from "node:tls";

/** Where Go, and so kubectl, looks for the system's certificates. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/** As in kubectl, any certificate in `ca` is trusted, whether or not it is a root. With no `ca`, the system's are. */
export function secureContextFor({ ca, cert, key }: Pick<SecureContextOptions, "ca" | "cert" | "key">): SecureContext {
  return tls.createSecureContext({ ca: ca ?? systemCertificates(), cert, key, allowPartialTrustChain: true });
}

function systemCertificates(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = (SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : FOLDERS).filter((folder) => existsSync(folder));
  const files = [
    SSL_CERT_FILE || BUNDLES.find((file) => existsSync(file)),
    NODE_EXTRA_CA_CERTS,
    ...folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name))),
  ];
  // macOS and Windows have a keychain in place of files, which Node reads from 22.15 on.
  const keychain = (tls as { getCACertificates?(type: "system"): string[] }).getCACertificates?.("system") ?? [];
  return [...new Set([...files.flatMap(certificatesIn), ...keychain, ...tls.rootCertificates])];
}

function certificatesIn(file = ""): string[] {
  try {
    const text = statSync(file).isFile() ? readFileSync(file, "utf8") : "";
    return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  } catch {
    // These folders also hold broken links, and files that only root may read.
    return [];
  }
}
