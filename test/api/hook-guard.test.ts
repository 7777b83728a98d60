import { expect } from "@jest/globals";
import { connect } from "../../hooks/src/cluster/connect.js";
import { findRevisions } from "../../hooks/src/cluster/helm-storage.js";
import { unprotectedCrds } from "../../hooks/src/job/leaving-crds.js";
import { waitForPre } from "../../hooks/src/job/siblings.js";
import { writeChart } from "../support/helm-charts.js";
import { HelmRelease } from "../support/helm.js";
import { useWidgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();

scenario("without permission to list CRDs, those that Helm would delete are still found", async (w) => {
  const files = Object.fromEntries(
    ["widgets", "gadgets", "gizmos"].map((plural) => [`templates/${plural}.yaml`, w.crd({ plural })]),
  );
  await new HelmRelease(lab, "helm3", "main", w.namespace).install(writeChart({ crdlift: false, files }));
  const [kept, hidden] = [`gadgets.${w.group}`, `gizmos.${w.group}`];
  await lab.kubectl(["annotate", "crd", kept, "helm.sh/resource-policy=keep"]);
  const kubeconfig = await lab.kubeconfigWith(w.namespace, "hook", [
    { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list"] },
    { apiGroups: ["apiextensions.k8s.io"], resources: ["*"], resourceNames: [w.name, kept], verbs: ["get"] },
  ]);
  const cluster = await connect({ kubeconfig });
  const revisions = await findRevisions(cluster, w.namespace, "main");
  const found = await unprotectedCrds(cluster, { release: "main", namespace: w.namespace }, revisions);
  cluster.close();
  expect(found.sort()).toEqual([hidden, w.name]);
});

scenario("a post Job that can't see the pre Job says that it has not waited", async (w) => {
  const cluster = await connect({ kubeconfig: await lab.kubeconfigFor(w.namespace, "nobody") });
  const job = { role: "post", release: "main", namespace: w.namespace, name: "post", after: "pre" } as const;
  const findings = await waitForPre(cluster, job);
  cluster.close();
  expect(findings).toMatchObject([{ code: "check-skipped", severity: "warning", object: `Job ${w.namespace}/pre` }]);
});
