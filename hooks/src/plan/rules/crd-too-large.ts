import { howToAllow } from "../../model/allowance.js";
import type { Finding } from "../../model/finding.js";
import { stringifyJson } from "../../model/json.js";
import type { CrdWrite } from "../step.js";
import { specBytes, specDigest } from "../../schema/normalise.js";
import { MAX_STORED_BYTES } from "../specs/bridge.js";

/** A dry run passes a CRD that etcd then refuses. */
export function crdTooLarge({ name, live, spec, labels, annotations, record }: CrdWrite): Finding[] {
  if (live && specDigest(live.spec) === specDigest(spec)) return [];
  const bytes = specBytes(spec) + Buffer.byteLength(stringifyJson([labels, annotations, record]));
  if (bytes <= MAX_STORED_BYTES) return [];
  const message = `would take ${bytes} bytes, and etcd stores ${MAX_STORED_BYTES} or so by default`;
  const remedy = `Ship it without descriptions. If etcd's limit has been raised, pass ${howToAllow("crd-too-large")}.`;
  return [{ code: "crd-too-large", severity: "error", crd: name, message, remedy }];
}
