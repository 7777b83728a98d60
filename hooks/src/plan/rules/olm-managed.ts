import type { Finding } from "../../model/finding.js";
import { specDigest } from "../../schema/normalise.js";
import type { CrdUpgrade } from "../assess/types.js";

export function olmManaged({ name, live, me }: CrdUpgrade): Finding[] {
  const keys = Object.keys({ ...live.metadata.labels, ...live.metadata.annotations });
  const mark = keys.find((key) =>
    /^(olm\.managed$|operators\.coreos\.com\/|operatorframework\.io\/installed-|olm\.operatorframework\.io\/owner-name$)/.test(
      key,
    ),
  );
  if (mark === undefined || specDigest(live.spec) === me.content) return [];
  const message = `is managed by OLM (it has ${mark}), which will write its own copy again`;
  const remedy =
    "Install the operator in one way only: remove its Subscription or ClusterExtension, or upgrade it through OLM.";
  return [{ code: "olm-managed", severity: "warning", crd: name, message, remedy }];
}
