import type { AdmissionController } from "../../model/admission.js";
import type { Metadata } from "../../model/kube.js";
import { shared, type Evidence } from "../evidence.js";

type Service = { namespace: string; name: string };
type EndpointSlice = { metadata: Metadata; endpoints?: { conditions?: { ready?: boolean } }[] | null };
type Configuration = {
  metadata: Metadata;
  webhooks?: (Pick<AdmissionController, "name" | "rules"> & {
    failurePolicy?: string;
    clientConfig: { service?: Service };
  })[];
};

export interface Webhook extends AdmissionController {
  /** `validatingwebhookconfiguration/NAME`. */
  configuration: string;
  service?: Service;
}

/** Those whose failure fails a write. In one namespace, only those that it serves. */
export const readWebhooks = shared(async (evidence): Promise<Webhook[]> => {
  const webhooks: Webhook[] = [];
  for (const kind of ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"]) {
    const all = await evidence.list<Configuration>("admissionregistration.k8s.io/v1", `${kind}s`, { namespace: "" });
    for (const { metadata, webhooks: own = [] } of all) {
      for (const {
        name,
        rules = [],
        failurePolicy,
        clientConfig: { service },
      } of own) {
        const isInScope = !evidence.scope.namespace || service?.namespace === evidence.scope.namespace;
        const about = { configuration: `${kind}/${metadata.name}`, mutates: kind.startsWith("mutating") };
        if (failurePolicy !== "Ignore" && isInScope) webhooks.push({ name, rules, service, ...about });
      }
    }
  }
  return webhooks;
});

export async function isServiceDown(evidence: Evidence, service: Service): Promise<boolean> {
  const slices = await evidence.list<EndpointSlice>("discovery.k8s.io/v1", "endpointslices", {
    namespace: service.namespace,
    labelSelector: `kubernetes.io/service-name=${service.name}`,
  });
  if (slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false))) return false;
  const found = await evidence.optional(evidence.get<{ spec: { type?: string } }>("v1", "services", service));
  return found?.spec.type !== "ExternalName";
}
