import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import { crdlift, type Section } from "./bench.js";
import { alternate, idle, measure, type Side } from "./measure.js";

const GROUP = "items.example.com";
const [OBJECTS, ITEMS] = [50, 400];

/** What `post` costs where a field moves in each item of a long list, with and without an edit to every item. */
export const items: Section = async ({ lab, cluster, runs }) => {
  const env = { KUBECONFIG: lab.kubeconfig };
  const names = Array.from({ length: OBJECTS }, (_, i) => `list-${i}`);
  const file = async (name: string, content: object): Promise<string> => {
    await writeFile(join(lab.dir, name), JSON.stringify(content));
    return join(lab.dir, name);
  };
  const applyAll = (field: string, first: number): Promise<unknown> => {
    const all = Array.from({ length: ITEMS }, (_, i) => ({ name: `item-${i}`, [field]: first + i }));
    const apply = (name: string): Promise<unknown> => {
      const body = { apiVersion: `${GROUP}/v1`, kind: "Roster", metadata: { name }, spec: { all } };
      return cluster.apply(`/apis/${GROUP}/v1/namespaces/default/rosters/${name}`, body, { fieldManager: "user" });
    };
    return pMap(names, apply, { concurrency: 8 });
  };
  let field = "f";
  await measure(cluster, [crdlift(await file("crd.json", crdWith(field)))], env);
  await applyAll(field, 0);

  const side =
    (isEdited: boolean): Side =>
    async () => {
      const old = field;
      field += "x";
      const steps = [{ move: { from: `spec.all[*].${old}`, to: `spec.all[*].${field}` } }];
      const migration = { apiVersion: "crdlift.dev/v1", kind: "Migration", metadata: { name: field } };
      const flags = [
        `--migrations=${await file("move.json", { ...migration, spec: { crd: `rosters.${GROUP}`, steps } })}`,
      ];
      const crd = await file("crd.json", crdWith(field));
      await measure(cluster, [crdlift(crd, ...flags, "--phase=pre")], env);
      if (isEdited) await applyAll(old, 1_000 * field.length);
      await idle(cluster);
      return measure(cluster, [crdlift(crd, ...flags, "--phase=post")], env);
    };
  return alternate(runs, { unedited: side(false), edited: side(true) });
};

function crdWith(field: string): object {
  const object = (properties: object, more: object = {}): object => ({ type: "object", properties, ...more });
  const item = object({ name: { type: "string" }, [field]: { type: "integer" } }, { required: ["name"] });
  const all = { type: "array", items: item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
  const version = {
    name: "v1",
    served: true,
    storage: true,
    schema: { openAPIV3Schema: object({ spec: object({ all }) }) },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `rosters.${GROUP}` },
    spec: { group: GROUP, scope: "Namespaced", names: { plural: "rosters", kind: "Roster" }, versions: [version] },
  };
}
