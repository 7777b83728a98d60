import { isObject, type JsonObject } from "../model/json.js";
import { valueAt } from "../model/path.js";
import { isOfHook } from "../workloads/jobs.js";
import { isOfKind, objectsIn, type Rendered } from "./manifest.js";

/** For each crdlift hook that was rendered, the files that its Jobs would unpack, but for the code. */
export function payloadsIn(documents: readonly Rendered[]): Map<string, Buffer>[] {
  const hooks = new Map<string, Map<string, Buffer>>();
  const holders = documents.filter(
    (document) =>
      isOfKind(document, "ConfigMap", "Secret") && /^ {2}name: ".*-(?:files|resources)-\d+"$/m.test(document.text),
  );
  for (const object of holders.flatMap(objectsIn)) {
    if (!isOfHook(object)) continue;
    const hook = object.metadata.name.replace(/-\w+-\d+$/, "");
    hooks.set(hook, new Map([...(hooks.get(hook) ?? []), ...piecesOf(object)]));
  }
  return [...hooks.values()].map((pieces) => {
    const indexes = [...pieces].filter(([key]) => key.endsWith(".index"));
    const files = indexes.flatMap(([, index]) => Object.entries(JSON.parse(String(index)) as Record<string, string[]>));
    return new Map(files.map(([path, keys]) => [path, Buffer.concat(keys.flatMap((key) => pieces.get(key) ?? []))]));
  });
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
