export type Driver = "systemd" | "cgroupfs";

export interface Setting {
  driver: Driver;
  /** Where it is set, or why it is the default. */
  source: string;
}

/** One way in which a runtime starts containers: Docker and CRI-O have one, containerd one for each handler. */
export interface Handler extends Setting {
  name: string;
  /** What to edit for it to use systemd. */
  toSystemd: string;
}

export interface Runtime {
  /** The first is the one whose driver the runtime would tell the kubelet. */
  handlers: Handler[];
  /** Whether it is new enough to tell the kubelet its driver. Undefined where its version is not known. */
  tellsKubelet: boolean | undefined;
}

export function asDriver(value: unknown): Driver | undefined {
  const text = typeof value === "string" ? value.trim().toLowerCase() : "";
  return text === "systemd" || text === "cgroupfs" ? text : undefined;
}
