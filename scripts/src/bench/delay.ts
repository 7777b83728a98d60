import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** A loopback proxy that adds round-trip time, below TLS. Returns the server's address through it. */
export async function delayed(server: string, roundTripMs: number): Promise<string> {
  const { hostname, port } = new URL(server);
  const carry = (from: Socket, to: Socket): void => {
    from.setNoDelay().on("data", (chunk: Buffer) => setTimeout(() => to.write(chunk), roundTripMs / 2));
    from.on("error", () => to.destroy()).on("close", () => setTimeout(() => to.end(), roundTripMs / 2));
  };
  const proxy = createServer((client) => {
    const upstream = connect(Number(port), hostname);
    carry(client, upstream);
    carry(upstream, client);
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  return `https://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}
