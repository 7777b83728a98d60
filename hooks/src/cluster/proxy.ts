import { BlockList, isIP } from "node:net";

/** The proxy that kubectl would use for this server, going by HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const proxy = variable(server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const host = server.hostname.replace(/^\[|\]$/g, "");
  const port = server.port || (server.protocol === "https:" ? "443" : "80");
  const exceptions = ["localhost", "127.0.0.0/8", "::1", ...variable("NO_PROXY").toLowerCase().split(",")];
  if (proxy === "" || exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return inSubnet(entry, host);
  const name = entry.replace(new RegExp(`:${port}$`), "").replace(/^\*|^\[|\]$/g, "");
  return name !== "" && (name === host || host.endsWith(name.startsWith(".") ? name : `.${name}`));
}

function inSubnet(cidr: string, host: string): boolean {
  const [network = "", bits] = cidr.split("/");
  const family = isIP(network);
  if (family === 0 || family !== isIP(host) || !(Number(bits) <= (family === 4 ? 32 : 128))) return false;
  const subnets = new BlockList();
  subnets.addSubnet(network, Number(bits), family === 4 ? "ipv4" : "ipv6");
  return subnets.check(host, family === 4 ? "ipv4" : "ipv6");
}
