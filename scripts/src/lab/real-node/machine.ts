import type { ChildProcess } from "node:child_process";
import { cp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Api } from "../api.js";
import { readCredentials } from "../certificates.js";
import { API_ADDRESS } from "../isolation.js";
import { writeKubeconfig } from "../kubeconfig.js";
import { hasExited, kill, run, serve, waitFor } from "../process.js";
import { machineFolder } from "./disk.js";
import { KUBELET_PORT, NODE_ADDRESS } from "./network.js";

/** The host name that guest/boot sets. */
export const REAL_NODE = "real";
export const BOOT_MS = 15 * 60_000;

type Node = { status?: { conditions?: { type: string; status: string }[] } };

/** A kubelet, containerd and runc in a machine that QEMU emulates, so that the host's cgroups and mounts stay as they are. */
export class Machine {
  private emulator?: ChildProcess;

  constructor(
    private readonly api: Api,
    private readonly dir: string,
  ) {}

  async start(): Promise<void> {
    const folder = await machineFolder();
    const log = join(this.dir, "logs/real-node.log");
    const emulator = serve("qemu-system-x86_64", emulatorArgs(folder, await this.writeInitramfs(folder)), log);
    this.emulator = emulator;
    const isReady = async (): Promise<boolean> => {
      if (hasExited(emulator)) throw new Error(`the real node stopped: see ${log}`);
      const node = await this.api.send<Node>("GET", `/api/v1/nodes/${REAL_NODE}`).catch((): Node => ({}));
      return node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
    };
    await waitFor(`the real node (see ${log})`, isReady, { timeoutMs: BOOT_MS, intervalMs: 1_000 });
  }

  async stop(): Promise<void> {
    if (this.emulator) await kill(this.emulator);
  }

  /** The disk serves every lab, so what is this lab's own travels here. */
  private async writeInitramfs(folder: string): Promise<string> {
    const root = join(this.dir, "pki/initramfs");
    await cp(join(folder, "initramfs"), root, { recursive: true });
    await cp(join(import.meta.dirname, "guest"), join(root, "node"), { recursive: true });
    await rename(join(root, "node/init"), join(root, "init"));
    const admin = await readCredentials(join(this.dir, "pki"), "admin");
    await writeFile(join(root, "node/ca.crt"), admin.ca);
    await writeKubeconfig(join(root, "node/kubeconfig"), `https://${API_ADDRESS}`, admin);
    await run("sh", ["-ec", "find . | cpio --create --format=newc --quiet >../initramfs.cpio"], { cwd: root });
    await rm(root, { recursive: true });
    return `${root}.cpio`;
  }
}

function emulatorArgs(folder: string, initramfs: string): string[] {
  const kubelet = `tcp:127.0.0.1:${KUBELET_PORT}-${NODE_ADDRESS}:${KUBELET_PORT}`;
  return Object.entries({
    accel: "tcg",
    // The x86-64-v2 level. Newer instructions are slower to emulate than to do without.
    cpu: "Nehalem",
    smp: "2",
    m: "3072",
    kernel: join(folder, "kernel"),
    initrd: initramfs,
    append: "console=ttyS0 loglevel=3 mitigations=off panic=-1",
    // With a snapshot, the disk's file is never written.
    drive: `if=virtio,format=raw,snapshot=on,file=${join(folder, "disk").replaceAll(",", ",,")}`,
    nic: `user,model=virtio-net-pci,ipv6=off,net=10.96.0.0/16,host=${API_ADDRESS},hostfwd=${kubelet}`,
    display: "none",
    serial: "stdio",
    action: "reboot=shutdown",
  }).flatMap(([option, value]) => [`-${option}`, value]);
}
