import type { RunningLab } from "../lab.js";

/** The controller needs no schema, and writes an Application's status through the main resource. */
export const ARGO_CRDS = ["Application", "AppProject", "ApplicationSet"].map((kind) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.argoproj.io` },
  spec: {
    group: "argoproj.io",
    scope: "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: "v1alpha1",
        served: true,
        storage: true,
        subresources: kind === "ApplicationSet" ? { status: {} } : undefined,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
}));

/** Argo CD's settings, with these clusters, by name. Each object comes with its collection's path. */
export function argoSettings(clusters: Record<string, RunningLab>): [string, object][] {
  const core = "/api/v1/namespaces/argocd";
  const labels = { "app.kubernetes.io/part-of": "argocd" };
  const registered = Object.entries(clusters).map(([name, { server, admin }]): [string, object] => {
    const tlsClientConfig = { caData: btoa(admin.ca), certData: btoa(admin.cert), keyData: btoa(admin.key) };
    const metadata = { name, labels: { "argocd.argoproj.io/secret-type": "cluster" } };
    return [`${core}/secrets`, { metadata, stringData: { name, server, config: JSON.stringify({ tlsClientConfig }) } }];
  });
  return [
    ["/api/v1/namespaces", { metadata: { name: "argocd" } }],
    [`${core}/configmaps`, { metadata: { name: "argocd-cm", labels }, data: { "cluster.inClusterEnabled": "false" } }],
    [`${core}/secrets`, { metadata: { name: "argocd-secret", labels }, stringData: { "server.secretkey": "lab" } }],
    ...registered,
    [
      "/apis/argoproj.io/v1alpha1/namespaces/argocd/appprojects",
      {
        apiVersion: "argoproj.io/v1alpha1",
        kind: "AppProject",
        metadata: { name: "default" },
        spec: {
          sourceRepos: ["*"],
          destinations: [{ server: "*", namespace: "*" }],
          clusterResourceWhitelist: [{ group: "*", kind: "*" }],
        },
      },
    ],
  ];
}
