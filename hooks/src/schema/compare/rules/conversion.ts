import { namesWebhook, type CrdSpec } from "../../../model/crd.js";
import { equal } from "../../../model/json.js";
import { breaking, safe, type CrdRule } from "../change.js";

const CODE = "conversion-changed";

/** Without the caBundle, which is injected, and with the default port. */
function webhookOf({ conversion }: CrdSpec): unknown {
  const { clientConfig: { url, service } = {}, conversionReviewVersions } = conversion?.webhook ?? {};
  return { url, service: service && { port: 443, ...service }, conversionReviewVersions };
}

export const conversion: CrdRule = {
  fields: ["conversion"],
  compare({ before: { spec: before }, after: { spec: after } }) {
    if (!namesWebhook(before)) return namesWebhook(after) ? [safe(CODE, "a conversion webhook is added")] : [];
    if (namesWebhook(after)) {
      return equal(webhookOf(before), webhookOf(after)) ? [] : [safe(CODE, "the conversion webhook's settings change")];
    }
    if (after.versions.length === 1) return [safe(CODE, "the conversion webhook goes, and one version is left")];
    return [breaking(CODE, "the conversion webhook goes, so objects are no longer converted between the versions")];
  },
};
