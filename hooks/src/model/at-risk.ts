import { childrenIn, clone, digest, isObject, setOwn, type Json } from "./json.js";
import type { KubeObject } from "./kube.js";
import { valueAt, type Path } from "./path.js";

/** Names a value for whose sake an object is in a backup. Backups store it. */
export function riskDigest(path: Path, value: unknown): string {
  return digest([path, value]).slice(0, 8);
}

/** A later copy of an object, with the values at risk in an earlier one that it has lost since. */
export function withLostValues(later: KubeObject, earlier: KubeObject, risks: readonly string[]): KubeObject {
  const merged = clone(later);
  const visit = (value: Json | undefined, at: Path): boolean => {
    const [parent, key] = [valueAt(merged, at.slice(0, -1)), at.at(-1)];
    const isLost = typeof key === "string" && valueAt(merged, at) === undefined;
    if (isLost && risks.includes(riskDigest(at, value))) {
      if (isObject(parent)) setOwn(parent, key, value);
      return true;
    }
    // A migration takes an emptied parent away too.
    const isMade = isLost && isObject(value) && isObject(parent);
    if (isMade) setOwn(parent, key, {});
    const isFound = childrenIn(value).filter(([segment, child]) => visit(child, [...at, segment])).length > 0;
    if (isMade && !isFound) delete parent[key];
    return isFound;
  };
  visit({ ...earlier, metadata: undefined }, []);
  return merged;
}
