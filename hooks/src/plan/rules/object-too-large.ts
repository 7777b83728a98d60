import { stringifyJson } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { MAX_STORED_BYTES } from "../specs/bridge.js";

const MAX_ANNOTATION_BYTES = 256 * 1024;

/** A dry run doesn't reach etcd. An object that is this large already shows that its limit has been raised. */
export function isTooLarge(after: KubeObject, stored: KubeObject): boolean {
  const bytes = (value: unknown): number => Buffer.byteLength(stringifyJson(value));
  const annotations = Object.entries(after.metadata.annotations ?? {}).flat();
  if (Buffer.byteLength(annotations.join("")) > MAX_ANNOTATION_BYTES) return true;
  return bytes(after) > MAX_STORED_BYTES && bytes(stored) <= MAX_STORED_BYTES;
}
