import { formatAddress, masked, parseAddress, parsePrefix, type Address } from "../address.js";
import { parseRequestUri, type RequestUri } from "../url.js";
import { asOpaque, asString, Opaque, parsed, type Library } from "./values.js";

type Prefix = NonNullable<ReturnType<typeof parsePrefix>>;

/** Kubernetes refuses an IPv4 address written as IPv6. */
const isMapped = ({ bits, value }: Address): boolean => bits === 128 && value >> 32n === 0xffffn;

function strictAddress(text: string): Address | undefined {
  const address = parseAddress(text);
  return address && !isMapped(address) ? address : undefined;
}

function strictPrefix(text: string): Prefix | undefined {
  const prefix = parsePrefix(text);
  return prefix && !isMapped(prefix.address) ? prefix : undefined;
}

const wrapAddress = (address: Address): Opaque => new Opaque("IP", formatAddress(address), address);
const wrapPrefix = (prefix: Prefix): Opaque =>
  new Opaque("CIDR", `${formatAddress(prefix.address)}/${prefix.length}`, prefix);
const addressOf = (value: unknown): Address =>
  typeof value === "string" ? parsed(value, "an IP address", strictAddress) : asOpaque(value, "IP");
const prefixOf = (value: unknown): Prefix =>
  typeof value === "string" ? parsed(value, "a CIDR", strictPrefix) : asOpaque(value, "CIDR");

function holds({ address, length }: Prefix, other: Address): boolean {
  return address.bits === other.bits && masked(address, length).value === masked(other, length).value;
}

const within =
  (ranges: string) =>
  (ip: unknown): boolean =>
    ranges.split(" ").some((range) => holds(prefixOf(range), addressOf(ip)));

const NOT_GLOBAL = "0.0.0.0/32 255.255.255.255/32 127.0.0.0/8 169.254.0.0/16 224.0.0.0/4 ::/127 fe80::/10 ff00::/8";

/** The fragment is part of a request's path to Go's check, and is then cut off. */
function url(text: unknown): Opaque {
  const uri = parsed(text, "a URL", (whole) => parseRequestUri(whole) && parseRequestUri(whole.split("#")[0] ?? ""));
  return new Opaque("URL", asString(text), uri);
}

const uriOf = (value: unknown): RequestUri => asOpaque(value, "URL");

function query(value: unknown): Map<string, string[]> {
  const parameters = new URLSearchParams(uriOf(value).query);
  return new Map([...new Set(parameters.keys())].map((key) => [key, [...parameters.getAll(key)]]));
}

export const NETWORK: Library = {
  isIP: (text) => strictAddress(asString(text)) !== undefined,
  ip: (value) => wrapAddress(typeof value === "string" ? addressOf(value) : prefixOf(value).address),
  "ip.isCanonical": (text) => formatAddress(addressOf(text)) === text,
  family: (ip) => (addressOf(ip).bits === 32 ? 4n : 6n),
  isUnspecified: (ip) => addressOf(ip).value === 0n,
  isLoopback: within("127.0.0.0/8 ::1/128"),
  isLinkLocalUnicast: within("169.254.0.0/16 fe80::/10"),
  isLinkLocalMulticast: (ip) => within("224.0.0.0/24")(ip) || ((addressOf(ip).value >> 112n) & 0xff0fn) === 0xff02n,
  isGlobalUnicast: (ip) => !within(NOT_GLOBAL)(ip),

  isCIDR: (text) => strictPrefix(asString(text)) !== undefined,
  cidr: (text) => wrapPrefix(prefixOf(text)),
  containsIP: (cidr, ip) => holds(prefixOf(cidr), addressOf(ip)),
  containsCIDR: (cidr, other) =>
    prefixOf(cidr).length <= prefixOf(other).length && holds(prefixOf(cidr), prefixOf(other).address),
  prefixLength: (cidr) => BigInt(prefixOf(cidr).length),
  masked(cidr) {
    const { address, length } = prefixOf(cidr);
    return wrapPrefix({ address: masked(address, length), length });
  },

  isURL: (text) => parseRequestUri(asString(text)) !== undefined,
  url,
  getScheme: (value) => uriOf(value).scheme,
  getHost: (value) => uriOf(value).host,
  getHostname: (value) =>
    uriOf(value)
      .host.replace(/:\d*$/, "")
      .replace(/^\[(.*)\]$/, "$1"),
  getPort: (value) => /:(\d*)$/.exec(uriOf(value).host)?.[1] ?? "",
  getEscapedPath: (value) => uriOf(value).path.replace(/[^\w\-.~!$&'()*+,;=:@[\]%/]+/gu, encodeURIComponent),
  getQuery: query,
};
