import { execFileSync } from "node:child_process";

/** A new certificate for this name. It is its own CA. */
export function selfSigned(name: string): { cert: string; key: string } {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=gadgets -addext";
  const pem = execFileSync("openssl", [...request.split(" "), `subjectAltName=DNS:${name}`], { stdio: "pipe" });
  const [key, cert] = pem.toString().split(/(?=-----BEGIN CERTIFICATE)/);
  return { cert, key };
}
