import { forwardPort } from "../forward-port.js";
import { ip } from "../isolation.js";

export const NODE_ADDRESS = "10.96.2.15";

export const KUBELET_PORT = 10250;

/** Runs inside the lab's namespace, whose loopback the emulator takes the `kubernetes` Service's address for. */
export async function connectMachine(apiPort: number): Promise<void> {
  await ip([`address add ${NODE_ADDRESS}/32 dev lo`]);
  await forwardPort({ host: "127.0.0.1", port: 443 }, { host: "127.0.0.1", port: apiPort });
  // By way of loopback: the node would drop a connection that came from its own address.
  await forwardPort({ host: NODE_ADDRESS, port: KUBELET_PORT }, { host: "127.0.0.1", port: KUBELET_PORT });
}
