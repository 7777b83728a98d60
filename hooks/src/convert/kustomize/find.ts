import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { LIMITS } from "../../load/limits.js";

const NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export function kustomizationIn(folder: string): string | undefined {
  return NAMES.map((name) => join(folder, name)).find((file) => existsSync(file) && statSync(file).isFile());
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/**
 * The kustomizations that may use these real paths. An overlay can be anywhere in the repository, so once the paths
 * have to do with kustomize at all, that is searched: the Git checkout, or else the working folder.
 */
export function findKustomizations(paths: readonly string[]): string[] {
  const folders = paths.map((path) => (statSync(path).isDirectory() ? path : undefined));
  const above = new Set(paths.flatMap((path, i) => withParents(folders[i] ?? dirname(path))));
  const near = [
    ...folders.flatMap((folder) => (folder ? under(folder) : [])),
    ...[...above].flatMap((folder) => kustomizationIn(folder) ?? []),
  ];
  if (near.length === 0) return [];
  const checkouts = [...above].filter((folder) => existsSync(join(folder, ".git")));
  const roots =
    checkouts.length > 0 ? checkouts.slice(0, 1) : [realpathSync(".")].filter((folder) => above.has(folder));
  return [...new Set([...near, ...roots.flatMap(under)])].sort();
}

function withParents(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...withParents(dirname(folder))];
}

function under(root: string): string[] {
  const [folders, found]: [string[], string[]] = [[root], []];
  for (const folder of folders) {
    try {
      const entries = readdirSync(folder, { withFileTypes: true });
      const file = entries.some(({ name }) => NAMES.includes(name)) && kustomizationIn(folder);
      if (file) found.push(file);
      const below = entries.filter((entry) => entry.isDirectory() && !/^\.|^node_modules$/.test(entry.name));
      if (folders.length < LIMITS.files) folders.push(...below.map(({ name }) => join(folder, name)));
    } catch {
      // Kustomize, run by this user, could not read that folder either.
    }
  }
  return found;
}
