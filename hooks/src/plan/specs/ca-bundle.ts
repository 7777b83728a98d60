import type { Conversion, Crd, CrdSpec } from "../../model/crd.js";
import { caBundleOf } from "../../schema/normalise.js";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^]*?-----END CERTIFICATE-----/g;

/** A shipped bundle counts only if it has a certificate, and no injector is going to replace it. */
export function finalCa(shipped: Crd, live: CrdSpec | undefined): string | undefined {
  const own = certificatesIn(caBundleOf(shipped.spec)).length > 0 ? caBundleOf(shipped.spec) : undefined;
  return isInjected(shipped) ? (caBundleOf(live) ?? own) : (own ?? caBundleOf(live));
}

/** The old pod's certificate is good until the rollout, and the new pod's from then on. */
export function bridgeCa(shipped: Crd, live: CrdSpec): string | undefined {
  const final = finalCa(shipped, live);
  const trusted = certificatesIn(caBundleOf(live));
  if (trusted.length === 0) return final;
  const added = certificatesIn(final).filter((certificate) => !trusted.includes(certificate));
  if (added.length === 0) return caBundleOf(live);
  return Buffer.from([...trusted, ...added, ""].join("\n")).toString("base64");
}

export function withoutCa(conversion: Conversion | undefined): Conversion | undefined {
  const webhook = conversion?.webhook;
  if (!conversion || !webhook?.clientConfig) return conversion;
  return { ...conversion, webhook: { ...webhook, clientConfig: { ...webhook.clientConfig, caBundle: undefined } } };
}

function certificatesIn(bundle = ""): string[] {
  return Buffer.from(bundle, "base64").toString().match(CERTIFICATE) ?? [];
}

/** Charts keep cert-manager's annotation when it is turned off, with a value such as `none` that names no source. */
function isInjected({ metadata: { annotations = {} } }: Crd): boolean {
  return Object.entries(annotations).some(
    ([key, value]) => /\/inject-(ca|apiserver-ca)/.test(key) && (value === "true" || value.includes("/")),
  );
}
