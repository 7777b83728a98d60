/** The node can pull nothing, so its two images are made here. */
import { createHash } from "node:crypto";
import { copyFile, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { run } from "../process.js";
import { install } from "../tools.js";

export const BUSYBOX_IMAGE = "docker.io/library/busybox:lab";
/** The name that the charts use. It holds conda-forge's Node, on glibc. */
export const NODE_IMAGE = "docker.io/library/node:24-alpine";
const NODE_PACKAGE = "nodejs=24.16.0";

export async function buildImages(work: string, busybox: string, out: string): Promise<void> {
  await copyTo(busybox, join(work, "busybox/bin/busybox"));
  for (const applet of ["sh", "sleep", "tail"]) await symlink("busybox", join(work, "busybox/bin", applet));
  await saveImage(BUSYBOX_IMAGE, join(work, "busybox"), ["sleep", "365d"], out);

  const prefix = join(work, "conda");
  await install(NODE_PACKAGE, prefix);
  await copyTo(join(prefix, "bin/node"), join(work, "node/usr/local/bin/node"));
  for (const library of await librariesOf([join(prefix, "bin/node")])) {
    const path = library.startsWith(prefix) ? join("usr/local/lib", basename(library)) : library;
    await copyTo(library, join(work, "node", path));
  }
  await saveImage(NODE_IMAGE, join(work, "node"), ["node"], out);
}

/** The shared libraries that these programs load here, and the loader. */
export async function librariesOf(programs: string[]): Promise<string[]> {
  // ldd fails for a static program, and still lists the others.
  const { stdout } = await run("ldd", programs, { allowFailure: true });
  const [, missing] = /(\S+) => not found/.exec(stdout) ?? [];
  if (missing) throw new Error(`the real node needs ${missing}, which this machine lacks`);
  return [...new Set(stdout.match(/\/\S+(?= \(0x)/g))];
}

export async function copyTo(from: string, to: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  await copyFile(from, to);
}

/** One layer, in the archive format that `ctr images import` shares with `docker load`. */
async function saveImage(name: string, root: string, command: string[], out: string): Promise<void> {
  const draft = `${root}.image`;
  await mkdir(draft);
  await run("tar", ["--create", "--owner=0", "--group=0", "--file", join(draft, "layer"), "--directory", root, "."]);
  const digest = createHash("sha256").update(await readFile(join(draft, "layer")));
  const config = {
    os: "linux",
    architecture: "amd64",
    config: { Cmd: command, Env: ["PATH=/usr/local/bin:/bin"] },
    rootfs: { type: "layers", diff_ids: [`sha256:${digest.digest("hex")}`] },
  };
  await writeFile(join(draft, "config"), JSON.stringify(config));
  await writeFile(
    join(draft, "manifest.json"),
    JSON.stringify([{ RepoTags: [name], Config: "config", Layers: ["layer"] }]),
  );
  await mkdir(out, { recursive: true });
  const archive = join(out, `${basename(root)}.tar`);
  await run("tar", ["--create", "--file", archive, "--directory", draft, "manifest.json", "config", "layer"]);
}
