import { posix } from "node:path";
import type { Ignore } from "./files.js";

/** What Helm leaves out of a chart's folder. A pattern with no slash matches a name at any depth. */
export function helmIgnore(text: string): Ignore {
  const rules = text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const glob = line.replace(/^!/, "").replace(/\/$/, "");
      return { negated: line.startsWith("!"), foldersOnly: line.endsWith("/"), whole: glob.includes("/"), glob };
    });
  return (path, isFolder) =>
    posix.basename(path) === ".git" ||
    rules.some(({ negated, foldersOnly, whole, glob }) => {
      const matches =
        (isFolder || !foldersOnly) && matchesGlob(glob.replace(/^\//, ""), whole ? path : posix.basename(path));
      return matches !== negated;
    });
}

/** Go's filepath.Match. It follows every possible position at once, so no pattern makes it backtrack. */
function matchesGlob(glob: string, path: string): boolean {
  let positions = new Set([0]);
  for (const [token] of glob.matchAll(/\[[^\]]{1,100}\]|\\.|./g)) {
    const next = new Set<number>();
    for (const at of positions) {
      if (token !== "*") {
        if (matchesCharacter(token, path[at])) next.add(at + 1);
        continue;
      }
      next.add(at);
      for (let end = at; end < path.length && path[end] !== "/"; end++) next.add(end + 1);
    }
    positions = next;
  }
  return positions.has(path.length);
}

function matchesCharacter(token: string, character: string | undefined): boolean {
  if (character === undefined) return false;
  if (token === "?") return character !== "/";
  if (token.length <= 2) return token.at(-1) === character;
  const negated = token[1] === "^";
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/g)];
  return ranges.some(([, low = "", high = low]) => low <= character && character <= high) !== negated;
}
