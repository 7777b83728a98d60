import { mkdir, readdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export type Files = Map<string, Buffer>;

/**
 * The kubelet's layout: a dated folder, `..data` linking to it, and a link through that for each top entry. All files
 * change at once, and a program that watches one sees it removed.
 */
export async function writeAsKubelet(folder: string, files: Files): Promise<void> {
  const dated = `..${new Date().toISOString().replace(/[-T:]/g, "_")}`;
  await mkdir(join(folder, dated), { recursive: true });
  for (const [path, content] of files) {
    await mkdir(dirname(join(folder, dated, path)), { recursive: true });
    await writeFile(join(folder, dated, path), content, { mode: 0o444 });
  }
  const links = new Map([["..data", dated]]);
  for (const [top = ""] of [...files.keys()].map((path) => path.split("/"))) links.set(top, `..data/${top}`);
  for (const [name, target] of links) {
    await symlink(target, join(folder, "..new"));
    await rename(join(folder, "..new"), join(folder, name));
  }
  for (const name of await readdir(folder)) {
    if (name !== dated && !links.has(name)) await rm(join(folder, name), { recursive: true });
  }
}
