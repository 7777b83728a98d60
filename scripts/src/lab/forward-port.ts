import { once } from "node:events";
import { connect, createServer, type ListenOptions, type NetConnectOpts, type Server } from "node:net";
import { pipeline } from "node:stream";

/** Passes each connection on, byte for byte. */
export async function forwardPort(from: ListenOptions, to: NetConnectOpts): Promise<Server> {
  const server = createServer({ noDelay: true }, (client) => {
    pipeline(client, connect({ ...to, noDelay: true }), client, () => client.destroy());
  });
  await once(server.listen(from), "listening");
  return server;
}
