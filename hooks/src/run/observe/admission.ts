import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { pages } from "../../cluster/list.js";
import { pathOf } from "../../cluster/paths.js";
import { unlistedAdmission, unseenMutator, type AdmissionController } from "../../model/admission.js";
import type { Metadata } from "../../model/kube.js";

type Rules = AdmissionController["rules"];

interface Configuration {
  metadata: Metadata;
  webhooks?: { name: string; rules?: Rules }[];
  spec?: { matchConstraints?: { resourceRules?: Rules } };
}

const GROUP = "admissionregistration.k8s.io";
const KINDS = [
  { plural: "mutatingwebhookconfigurations", mutates: true, versions: ["v1"] },
  { plural: "validatingwebhookconfigurations", mutates: false, versions: ["v1"] },
  { plural: "mutatingadmissionpolicies", mutates: true, versions: ["v1", "v1beta1", "v1alpha1"] },
  { plural: "validatingadmissionpolicies", mutates: false, versions: ["v1"] },
];

/** The cluster's webhooks and policies. Those that mutate, and may not be listed, may apply to anything. */
export async function observeAdmission(cluster: Cluster): Promise<AdmissionController[]> {
  const group = await cluster.get<{ versions?: { version: string }[] }>(`/apis/${GROUP}`).catch(ignoring(403));
  const served = group?.versions?.map(({ version }) => version) ?? ["v1"];
  const found = KINDS.map(async ({ plural, mutates, versions }) => {
    const controllers: AdmissionController[] = [];
    for (const version of versions.filter((name) => served.includes(name))) {
      try {
        for await (const { items } of pages<Configuration>(cluster, pathOf({ group: GROUP, version, plural }))) {
          controllers.push(...items.flatMap((item) => controllersIn(item, mutates)));
        }
        break;
      } catch (error) {
        if (isApiError(error, 404)) continue;
        if (!isApiError(error, 403)) throw error;
        // Authorisation comes before routing, so a kind that the server lacks is forbidden too.
        const list = await cluster
          .get<{ resources?: { name: string }[] }>(`/apis/${GROUP}/${version}`)
          .catch(ignoring(403));
        if (list?.resources?.every(({ name }) => name !== plural)) continue;
        return mutates ? [unseenMutator(`one of the ${plural} that crdlift may not list`)] : [];
      }
    }
    return controllers;
  });
  return (await Promise.all([...found, cluster.minorVersion().then(unlistedAdmission)])).flat();
}

function controllersIn({ metadata, webhooks = [], spec }: Configuration, mutates: boolean): AdmissionController[] {
  if (spec)
    return [{ name: `the policy ${metadata.name}`, mutates, rules: spec.matchConstraints?.resourceRules ?? [] }];
  return webhooks.map(({ name, rules = [] }) => ({ name: `the webhook ${name} (${metadata.name})`, mutates, rules }));
}
