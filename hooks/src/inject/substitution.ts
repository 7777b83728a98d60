/** Flux's `postBuild` replaces `${…}` in each manifest's YAML. It is to do the same for those that the hooks hold. */
import { stringify } from "yaml";
import { objectsIn } from "../helm/manifest.js";
import { isPack } from "../load/pack.js";
import { decode, splitDocuments } from "../load/text.js";
import { stringifyJson } from "../model/json.js";
import type { KubeObject, Metadata } from "../model/kube.js";
import { YAML_STYLE } from "../schema/validate/cel/documents.js";

const SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute";
const VARIABLE = /\$[{$]/;
/** A client-side apply copies an object into an annotation, which holds 256 KiB. */
const MOST_BYTES = 200_000;

export function unsubstituted(object: KubeObject): KubeObject {
  const { metadata } = object;
  return { ...object, metadata: { ...metadata, annotations: { ...metadata.annotations, [SUBSTITUTE]: "disabled" } } };
}

const optsOut = ({ metadata }: KubeObject): boolean =>
  [metadata.labels, metadata.annotations].some((marks) => marks?.[SUBSTITUTE] === "disabled");

/**
 * Secrets that hold, as plain YAML, a second copy of each file that has a variable. Their index comes last in the
 * alphabet, so the Job unpacks these over the first copies.
 */
export function substitutable(files: ReadonlyMap<string, Buffer>, metadata: Metadata): KubeObject[] {
  const secrets: { isOpen: boolean; bytes: number; stringData: Record<string, string> }[] = [];
  let count = 0;
  const hold = (text: string, isOpen: boolean, key = `variables.${count++}`): string => {
    const bytes = Buffer.byteLength(stringifyJson(text));
    let secret = secrets.findLast((one) => one.isOpen === isOpen);
    if (!secret || secret.bytes + bytes > MOST_BYTES) secrets.push((secret = { isOpen, bytes: 0, stringData: {} }));
    secret.bytes += bytes + key.length + 4;
    secret.stringData[key] = text;
    return key;
  };
  const index: Record<string, string[]> = {};
  for (const [path, bytes] of files) {
    if (!/^(?:crds|resources)\//.test(path) || isPack(path, bytes) || !VARIABLE.test(bytes.toString())) continue;
    const objects = splitDocuments(decode(bytes, path), path).flatMap(({ text }) => objectsIn({ text, source: path }));
    if (objects.every(optsOut)) continue;
    // Cut only between lines, and so never inside a variable.
    const piecesOf = (object: KubeObject): string[] =>
      `---\n${stringify(object, YAML_STYLE)}`.match(/(?:[^\n]*\n){1,100}/g) ?? [];
    index[path] = objects.flatMap((object) => piecesOf(object).map((piece) => hold(piece, !optsOut(object))));
  }
  if (count > 0) hold(stringifyJson(index), false, "variables.index");
  return secrets.map(({ isOpen, stringData }, i) => {
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { ...metadata, name: `${metadata.name}-${i}` },
      stringData,
    };
    return isOpen ? secret : unsubstituted(secret);
  });
}
