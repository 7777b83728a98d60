import { own } from "../../model/json.js";
import { parseAddress, parsePrefix } from "./address.js";
import { regexFor, Unsupported } from "./regex.js";
import { isDateTime, parseDate, parseDurationFormat } from "./time.js";
import { parseRequestUri } from "./url.js";

export type Format = (text: string) => boolean;

function matching(pattern: string): Format {
  return (text) => regexFor(pattern, text).test(text);
}

const hex = (count: number): string => `[0-9a-f]{${count}}`;
const uuid = (third: string, fourth: string): Format =>
  matching(`(?i)^${hex(8)}-?${hex(4)}-?${third}${hex(3)}-?${fourth}${hex(3)}-?${hex(12)}$`);
const LETTER = "[a-zA-Z0-9\\p{S}\\p{L}]";
const INNER = "[a-zA-Z0-9\\-\\p{S}\\p{L}]";
const CHANNEL = "\\s*(0|[1-9]\\d?|1\\d\\d?|2[0-4]\\d|25[0-5])\\s*";
const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

const looksLikeHostname = matching(
  `^(${LETTER}(-?${LETTER}{0,62})?|(${LETTER}(${INNER}{0,61}${LETTER})?\\.)+[a-zA-Z\\p{L}]{2,63})$`,
);

function isHostname(text: string): boolean {
  const fits = Buffer.byteLength(text) <= 255 && text.split(".").every((part) => Buffer.byteLength(part) <= 63);
  return fits && looksLikeHostname(text);
}

/** Go reads all of RFC 5322, with its comments, groups and quoting. This decides the usual forms only. */
function isEmail(text: string): boolean {
  const atoms = "[\\w!#$%&'*+/=?^`{|}~\\x{80}-\\x{10ffff}-]+";
  const address = `${atoms}(\\.${atoms})*@${atoms}(\\.${atoms})*`;
  if (matching(`^ *(${address}|(${atoms} *)*<${address}>) *$`)(text)) return true;
  if (!text.includes("@") || !/["(:<[\t]|@ /.test(text)) return false;
  throw new Unsupported("only plain e-mail addresses can be judged");
}

function isMac(text: string): boolean {
  const isGrouped = /^[\da-f]{2}([:-])[\da-f]{2}(?:\1[\da-f]{2}){4,18}$|^[\da-f]{4}(?:\.[\da-f]{4}){2,9}$/i.test(text);
  return isGrouped && [12, 16, 40].includes(text.replace(/\W/g, "").length);
}

function isIsbn(text: string, length: 10 | 13): boolean {
  const code = text.replace(/[\s-]/g, "");
  if (!(length === 10 ? /^\d{9}[\dX]$/ : /^\d{13}$/).test(code)) return false;
  const weight = (i: number): number => (length === 10 ? i + 1 : 1 + 2 * (i % 2));
  const sum = [...code].reduce((total, digit, i) => total + weight(i) * (digit === "X" ? 10 : Number(digit)), 0);
  return sum % (length === 10 ? 11 : 10) === 0;
}

function isCreditCard(text: string): boolean {
  const digits = text.replace(/\D/g, "");
  const issuer =
    /^(?:4\d{12}(?:\d{3})?|5[1-5]\d{14}|6(?:011|5\d\d)\d{12}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}|(?:2131|1800|35\d{3})\d{11})$/;
  if (!issuer.test(digits)) return false;
  const doubled = [...digits].reverse().map((digit, i) => Number(digit) * (1 + (i % 2)));
  return doubled.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}

/** The string formats that the API server checks, named without dashes as it names them. It ignores any other. */
export const FORMATS = {
  bsonobjectid: (text) => /^[\da-f]{24}$/i.test(text),
  uri: (text) => parseRequestUri(text) !== undefined,
  email: isEmail,
  hostname: isHostname,
  ipv4: (text) => text.includes(".") && parseAddress(text, true) !== undefined,
  ipv6: (text) => text.includes(":") && parseAddress(text) !== undefined,
  cidr: (text) => parsePrefix(text, true) !== undefined,
  mac: isMac,
  uuid: uuid(hex(1), hex(1)),
  uuid3: uuid("3", hex(1)),
  uuid4: uuid("4", "[89ab]"),
  uuid5: uuid("5", "[89ab]"),
  isbn: (text) => isIsbn(text, 10) || isIsbn(text, 13),
  isbn10: (text) => isIsbn(text, 10),
  isbn13: (text) => isIsbn(text, 13),
  creditcard: isCreditCard,
  ssn: (text) => /^\d{3}[- ]\d{2}[- ]\d{4}$/.test(text),
  hexcolor: (text) => /^#?(?:[\da-f]{3}|[\da-f]{6})$/i.test(text),
  rgbcolor: matching(`^rgb\\(${CHANNEL},${CHANNEL},${CHANNEL}\\)$`),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text),
  date: (text) => parseDate(text) !== undefined,
  datetime: isDateTime,
  duration: (text) => parseDurationFormat(text) !== undefined,
  k8sshortname: (text) => text.length <= 63 && matching(`^${LABEL}$`)(text),
  k8slongname: (text) => text.length <= 253 && matching(`^${LABEL}(\\.${LABEL})*$`)(text),
} satisfies Record<string, Format>;

export function formatNamed(name = ""): Format | undefined {
  return own<Format>(FORMATS, name.replaceAll("-", ""));
}

/** Older servers accept these two formats in a CRD, and check no value against them. */
export function enforcedSince(name: string | undefined): number | undefined {
  const format = formatNamed(name);
  return format === FORMATS.k8sshortname || format === FORMATS.k8slongname ? 35 : undefined;
}
