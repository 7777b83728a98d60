import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Probe } from "@kubernetes/client-node";
import type { Container } from "./types.js";

export interface Probed {
  container: Container;
  ip: string;
  /** Aborted when the process has exited. */
  signal: AbortSignal;
  setReady(ready: boolean): void;
  unhealthy(): void;
}

/** Runs a container's HTTP and TCP probes. One of another kind passes. */
export async function runProbes(target: Probed): Promise<void> {
  const { startupProbe, readinessProbe, livenessProbe } = target.container;
  if (startupProbe) {
    for await (const healthy of verdicts(startupProbe, target)) {
      if (healthy) break;
      return target.unhealthy();
    }
  }
  const readiness = async (): Promise<void> => {
    if (!readinessProbe) return target.setReady(!target.signal.aborted);
    for await (const ready of verdicts(readinessProbe, target)) target.setReady(ready);
  };
  const liveness = async (): Promise<void> => {
    if (!livenessProbe) return;
    for await (const healthy of verdicts(livenessProbe, target)) if (!healthy) return target.unhealthy();
  };
  await Promise.all([readiness(), liveness()]);
}

/** Failures count once per period, as on a kubelet; between them it looks more often, so tests wait less. */
async function* verdicts(probe: V1Probe, target: Probed): AsyncGenerator<boolean> {
  const periodMs = (probe.periodSeconds ?? 10) * 1000;
  const patienceMs = periodMs * (probe.failureThreshold ?? 3);
  await sleep((probe.initialDelaySeconds ?? 0) * 1000);
  for (let lastPass = Date.now(); !target.signal.aborted;) {
    const passed = await attempt(probe, target);
    if (target.signal.aborted) return;
    if (passed) lastPass = Date.now();
    if (passed || Date.now() - lastPass > patienceMs) yield passed;
    await sleep(passed ? periodMs : 250);
  }
}

async function attempt(
  { httpGet, tcpSocket, timeoutSeconds = 1 }: V1Probe,
  { container, ip }: Probed,
): Promise<boolean> {
  const wanted = (httpGet ?? tcpSocket)?.port;
  if (wanted === undefined) return true;
  const port = container.ports?.find(({ name }) => name === wanted)?.containerPort ?? Number(wanted);
  const signal = AbortSignal.timeout(timeoutSeconds * 1000);
  try {
    if (httpGet) return (await fetch(`http://${ip}:${port}${httpGet.path ?? "/"}`, { signal })).status < 400;
    return await new Promise((resolve, reject) => {
      const socket = connect({ host: ip, port, signal }, () => resolve(Boolean(socket.destroy()))).on("error", reject);
    });
  } catch {
    return false;
  }
}
