/** Builds the emulated machine's kernel and disk, once, from Debian's packages and the lab's kubelet. */
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { run, WITH_SBIN } from "../process.js";
import { toolPath } from "../tools.js";
import { buildImages, copyTo, librariesOf } from "./images.js";

const PACKAGES = ["busybox-static", "containerd", "containernetworking-plugins", "mount", "runc"];
const PROGRAMS = ["usr/bin/containerd", "usr/bin/kubelet", "usr/sbin/runc", "usr/lib/cni/ptp", "bin/mount"];

/** The folder that holds `kernel`, `disk` and `initramfs/`. It lies with the kubelet that is on the disk. */
export async function machineFolder(): Promise<string> {
  await checkPrograms();
  const binaries = dirname(await toolPath("kube-apiserver"));
  const folder = join(binaries, "../real-node");
  if (existsSync(folder)) return folder;
  process.stderr.write(`lab: building the real node's disk in ${folder}\n`);
  const work = await mkdtemp(`${folder}-`);
  try {
    await build(work, join(binaries, "kubelet"));
    await rename(join(work, "machine"), folder);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  return folder;
}

async function checkPrograms(): Promise<void> {
  for (const program of ["apt-get", "qemu-system-x86_64", "cpio", "mke2fs", "ip", "unshare"]) {
    const { code } = await run("sh", ["-c", `command -v ${program}`], { env: WITH_SBIN, allowFailure: true });
    if (code === 0) continue;
    throw new Error(
      `a real node needs ${program}. On Debian 12: apt-get install qemu-system-x86 cpio e2fsprogs iproute2 libseccomp2`,
    );
  }
}

async function build(work: string, kubelet: string): Promise<void> {
  const [root, machine] = [join(work, "root"), join(work, "machine")];
  const kernel = await unpackPackages(work, root);
  await copyTo(kubelet, join(root, "usr/bin/kubelet"));
  for (const library of await librariesOf(PROGRAMS.map((program) => join(root, program)))) {
    await copyTo(library, join(root, library));
  }
  const busybox = join(root, "bin/busybox");
  await buildImages(work, busybox, join(root, "images"));

  await run(busybox, ["depmod", "-b", root, kernel]);
  await copyTo(join(root, `boot/vmlinuz-${kernel}`), join(machine, "kernel"));
  await copyTo(busybox, join(machine, "initramfs/bin/busybox"));
  await cp(join(root, "lib/modules"), join(machine, "initramfs/lib/modules"), { recursive: true });
  await run("mke2fs", ["-q", "-t", "ext4", "-d", root, join(machine, "disk"), "4G"], { env: WITH_SBIN });
}

/** Nothing is installed on this machine. Returns the kernel's version. */
async function unpackPackages(work: string, root: string): Promise<string> {
  const { stdout } = await run("apt-cache", ["depends", "linux-image-cloud-amd64"], { allowFailure: true });
  const [kernelPackage, version] = /linux-image-(\d\S+)/.exec(stdout) ?? [];
  if (!kernelPackage || !version) throw new Error("apt knows no linux-image-cloud-amd64: run apt-get update");
  const downloads = join(work, "packages");
  await mkdir(downloads);
  await run("apt-get", ["download", "--quiet", kernelPackage, ...PACKAGES], { cwd: downloads });
  for (const file of await readdir(downloads)) await run("dpkg-deb", ["--extract", file, root], { cwd: downloads });
  return version;
}
