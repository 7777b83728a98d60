import { spawn, spawnSync, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { randomInt } from "node:crypto";
import { forwardPort } from "../forward-port.js";
import { API_ADDRESS, ip, NEW_NAMESPACE } from "../isolation.js";
import { kill, WITH_SBIN } from "../process.js";

/** How pods get their addresses, and find the API server. */
export interface Network {
  readonly apiServer: { host: string; port: string };
  newAddress(): string;
  /** The command behind which a program has this address. With none, it shares the machine's. */
  enter(address: string): Promise<string[]>;
  release(address: string): Promise<void>;
}

export function loopbackNetwork(server: string): Network {
  const { hostname: host, port } = new URL(server);
  return {
    apiServer: { host, port },
    newAddress: () => `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`,
    enter: () => Promise.resolve([]),
    release: () => Promise.resolve(),
  };
}

const GATEWAY = "10.244.0.1";
const ADD_BRIDGE = "link add name pods type bridge";

/** Whether this machine lets this user make a `PodNetwork`. */
export function canHavePodNetwork(): boolean {
  const script = `ip ${ADD_BRIDGE} && ip link add name pod type veth peer name eth0 && nsenter --target $$ --net true`;
  const env = { ...process.env, ...WITH_SBIN };
  return spawnSync("unshare", [...NEW_NAMESPACE, "sh", "-c", script], { env }).status === 0;
}

/** A network namespace for each pod, all on one bridge in the lab's own namespace. */
export class PodNetwork implements Network {
  readonly apiServer = { host: API_ADDRESS, port: "443" };
  private readonly holders = new Map<string, Promise<ChildProcess>>();
  private last = 1;

  static async create(apiPort: number): Promise<PodNetwork> {
    await ip([
      ADD_BRIDGE,
      // Left to itself, a bridge takes its lowest port's address, and so changes it as pods come and go.
      "link set dev pods address 02:00:00:00:00:01 up",
      `address add ${GATEWAY}/16 dev pods`,
      `address add ${API_ADDRESS}/32 dev lo`,
    ]);
    await forwardPort({ host: API_ADDRESS, port: 443 }, { host: "127.0.0.1", port: apiPort });
    return new PodNetwork();
  }

  newAddress(): string {
    this.last++;
    return `10.244.${this.last >> 8}.${this.last & 0xff}`;
  }

  async enter(address: string): Promise<string[]> {
    const holder = this.holders.get(address) ?? connect(address);
    this.holders.set(address, holder);
    return within(await holder);
  }

  async release(address: string): Promise<void> {
    await this.holders.get(address)?.then(kill, () => undefined);
    this.holders.delete(address);
  }
}

const within = ({ pid }: ChildProcess): string[] => ["nsenter", `--target=${pid}`, "--net"];

/** A process holds the namespace, as a pause container does: `ip netns add` would need a mount. */
async function connect(address: string): Promise<ChildProcess> {
  const holder = spawn("unshare", ["--net", "cat"]);
  // Only `cat` echoes, so by then the namespace exists.
  holder.stdin.write("\n");
  await once(holder.stdout, "data");
  const link = `pod${holder.pid}`;
  await ip([`link add name ${link} type veth peer name eth0 netns ${holder.pid}`, `link set ${link} master pods up`]);
  await ip(
    ["link set lo up", `address add ${address}/16 dev eth0`, "link set eth0 up", `route add default via ${GATEWAY}`],
    within(holder),
  );
  return holder;
}
