/** A namespaced CRD with a copy of one schema in each version. The last is the stored one. */
export function crdWith(openAPIV3Schema: object, kind: string, group: string, versions: string[], more: object = {}) {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === versions.at(-1),
        schema: { openAPIV3Schema: structuredClone(openAPIV3Schema) },
      })),
      ...more,
    },
  };
}
