export interface Address {
  bits: 32 | 128;
  value: bigint;
}

/** Formats read addresses as Go did before 1.17, with leading zeros. CEL's functions refuse those. */
export function parseAddress(text: string, leadingZeros = false): Address | undefined {
  const bits = text.includes(":") ? 128 : 32;
  const value = text.length > 200 ? undefined : (bits === 32 ? parseV4 : parseV6)(text, leadingZeros);
  return value === undefined ? undefined : { bits, value };
}

export function parsePrefix(text: string, leadingZeros = false): { address: Address; length: number } | undefined {
  const [, host = "", length = ""] = (leadingZeros ? /^([^/]*)\/(\d+)$/ : /^([^/]*)\/(0|[1-9]\d*)$/).exec(text) ?? [];
  const address = parseAddress(host, leadingZeros);
  return address && Number(length) <= address.bits ? { address, length: Number(length) } : undefined;
}

function parseV4(text: string, leadingZeros: boolean): bigint | undefined {
  const parts = text.split(".");
  const octet = leadingZeros ? /^\d+$/ : /^(?:0|[1-9]\d*)$/;
  if (parts.length !== 4 || !parts.every((part) => octet.test(part) && Number(part) <= 255)) return undefined;
  return parts.reduce((value, part) => (value << 8n) | BigInt(Number(part)), 0n);
}

function parseV6(text: string, leadingZeros: boolean): bigint | undefined {
  const tail = text.slice(text.lastIndexOf(":") + 1);
  if (tail.includes(".")) {
    const v4 = parseV4(tail, leadingZeros);
    if (v4 === undefined) return undefined;
    return parseV6(
      `${text.slice(0, -tail.length)}${(v4 >> 16n).toString(16)}:${(v4 & 0xffffn).toString(16)}`,
      leadingZeros,
    );
  }
  const [head = [], rest, extra] = text.split("::").map((half) => (half === "" ? [] : half.split(":")));
  const missing = 8 - head.length - (rest?.length ?? 0);
  if (extra || (rest ? missing < 1 : missing !== 0)) return undefined;
  const groups = [...head, ...Array<string>(missing).fill("0"), ...(rest ?? [])];
  if (!groups.every((group) => (leadingZeros ? /^0*[\da-f]{1,4}$/i : /^[\da-f]{1,4}$/i).test(group))) return undefined;
  return groups.reduce((value, group) => (value << 16n) | BigInt(`0x${group}`), 0n);
}

/** The canonical text, by RFC 5952. */
export function formatAddress({ bits, value }: Address): string {
  if (bits === 32) return [24n, 16n, 8n, 0n].map((shift) => (value >> shift) & 0xffn).join(".");
  const groups = Array.from({ length: 8 }, (_, i) => ((value >> BigInt(112 - 16 * i)) & 0xffffn).toString(16));
  const text = `:${groups.join(":")}:`;
  const [longest] = (text.match(/(?::0){2,}:/g) ?? []).toSorted((a, b) => b.length - a.length);
  return (longest ? text.replace(longest, "::") : text).replace(/^:(?!:)|(?<!:):$/g, "");
}

export function masked({ bits, value }: Address, length: number): Address {
  const host = BigInt(bits - length);
  return { bits, value: (value >> host) << host };
}
