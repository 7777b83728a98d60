import { loadRelease, readSources, type SourcePaths } from "../../../hooks/src/load/release.js";
import type { Release } from "../../../hooks/src/model/release.js";
import { folderOf } from "../folder.js";

/** `spec` is the YAML of that field's schema, on one line. */
export const crdText = (spec = "{type: object}", plural = "widgets") => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ${plural}.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: K${plural}
    plural: ${plural}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: |
            Größe, in {{ braces }}.
          type: object
          properties:
            spec: ${spec}
`;

export const migrationText = (step: string) => `apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: one}
spec:
  crd: widgets.example.com
  steps:
    - ${step}
`;

export const resourceText = (spec: string) =>
  `apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: ${spec}\n`;

export async function load(paths: Partial<SourcePaths>): Promise<Release> {
  return loadRelease(await readSources({ crds: [], migrations: [], resources: [], ...paths }));
}

export const loadCrdFiles = (files: Record<string, string | Buffer>) => load({ crds: [folderOf(files)] });
export const crdsOf = ({ crds }: Release) => crds.map(({ crd }) => crd);

export function loadBeside(flag: "migrations" | "resources", text: string): Promise<Release> {
  return load({ crds: [folderOf({ "crd.yaml": crdText() })], [flag]: [folderOf({ "a.yaml": text })] });
}
