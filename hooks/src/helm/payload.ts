import { isObject, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOfHook } from "../workloads/jobs.js";
import { isOfKind, objectsIn, type Rendered } from "./manifest.js";

/** For each crdlift hook that was rendered, the files that its Jobs would unpack, but for the code. */
export function payloadsIn(documents: readonly Rendered[]): Map<string, Buffer>[] {
  const hooks = new Map<string, KubeObject[]>();
  const holders = documents.filter(
    (document) => isOfKind(document, "ConfigMap", "Secret") && document.text.includes("crdlift"),
  );
  for (const object of holders.flatMap(objectsIn).filter(isOfHook)) {
    const hook = /^(.*)-(?:files|resources)-\d+$/.exec(object.metadata.name)?.[1];
    if (hook) hooks.set(hook, [...(hooks.get(hook) ?? []), object]);
  }
  return [...hooks.values()].map(filesHeldBy);
}

/** As the library chart's start.mjs joins them. */
export function filesHeldBy(holders: readonly KubeObject[]): Map<string, Buffer> {
  const pieces = new Map(holders.flatMap(piecesOf));
  const indexes = [...pieces].filter(([key]) => key.endsWith(".index"));
  const files = indexes.flatMap(([, index]) => Object.entries(JSON.parse(String(index)) as Record<string, string[]>));
  return new Map(files.map(([path, keys]) => [path, Buffer.concat(keys.flatMap((key) => pieces.get(key) ?? []))]));
}

function piecesOf(object: JsonObject): [string, Buffer][] {
  return ["data", "binaryData"].flatMap((field) => {
    const pieces = valueAt(object, [field]);
    const encoding = field === "data" && object.kind === "ConfigMap" ? "utf8" : "base64";
    return Object.entries(isObject(pieces) ? pieces : {}).map(([key, text]): [string, Buffer] => [
      key,
      Buffer.from(text as string, encoding),
    ]);
  });
}
