/** What etcd holds under a prefix, past the API server's conversion, pruning and defaulting. */
export async function storedUnder(etcdUrl: string, prefix: string): Promise<{ key: string; value: string }[]> {
  const start = Buffer.from(prefix);
  const end = Buffer.concat([start, Buffer.of(0xff)]);
  const body = JSON.stringify({ key: start.toString("base64"), range_end: end.toString("base64") });
  const response = await fetch(`${etcdUrl}/v3/kv/range`, { method: "POST", body });
  if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
  const { kvs = [] } = JSON.parse(await response.text()) as { kvs?: { key: string; value: string }[] };
  const decode = (text: string): string => Buffer.from(text, "base64").toString();
  return kvs.map(({ key, value }) => ({ key: decode(key), value: decode(value) }));
}
