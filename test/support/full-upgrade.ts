import { parseJson, stringifyJson } from "../../hooks/src/model/json.js";
import type { Outcome } from "./cli.js";
import { integer, object, text, type Shipment, type Widgets } from "./widgets.js";

const steps = [
  { move: { from: "spec.size", to: "spec.resources.size" } },
  { map: { path: "spec.mode", values: { Fast: "Performance" } } },
  { drop: { path: "spec.legacy" } },
];
const shared = { mode: text, note: text, kept: text };

/** The release before `fullUpgrade`, with a user's object `a`. */
export async function beforeFullUpgrade(w: Widgets): Promise<void> {
  const crds = [
    w.crd({ versions: ["v1beta1"], spec: object({ ...shared, size: integer, legacy: text }) }),
    w.crd({ plural: "gizmos" }),
  ];
  const resources = ["carried", "leaving"].map((name) => w.manifest(name, { note: name }, { version: "v1beta1" }));
  await w.ship(crds, { resources, version: "1.0.0" });
  await w.put("a", { size: 1, mode: "Fast", legacy: "x", kept: "y" }, { version: "v1beta1" });
}

/** An upgrade with every kind of step: a new CRD, a new storage version, migrations, resources that come and go, a prune. */
export function fullUpgrade(w: Widgets, shipment: Shipment = {}): Promise<Outcome> {
  const spec = object({ mode: text, note: text, resources: object({ size: integer }) });
  const resources = [w.manifest("carried", { resources: { size: 2 } }), w.manifest("new", {}, { kind: "Gadget" })];
  return w.ship([w.crd({ spec }), w.crd({ plural: "gadgets" })], { steps, resources, version: "2.0.0", ...shipment });
}

/** All that an upgrade leaves behind, less what differs from one cluster to the next. */
export async function endState(w: Widgets): Promise<unknown> {
  const crds = await Promise.all(["widgets", "gadgets", "gizmos"].map((plural) => w.live(plural)));
  const list = async (path: string) => (await w.api.request<{ items: { data?: object }[] }>({ path })).items;
  const stored = (await w.lab.etcdGet(`/registry/${w.group}/`)).map(({ value }) => parseJson(value));
  const state = {
    crds: crds.map(
      (crd) => crd && { spec: crd.spec, stored: crd.status.storedVersions, annotations: crd.metadata.annotations },
    ),
    objects: stored.map(({ metadata: { name, labels, annotations, managedFields }, ...content }) => {
      const owners = managedFields.map((entry) => stringifyJson({ ...entry, time: undefined })).sort();
      return { name, labels, annotations, owners, ...content };
    }),
    carried: (await list(`/api/v1/namespaces/${w.namespace}/configmaps`)).map(({ data }) => data),
    // A run that dies just before it unlocks leaves a lapsed Lease, which the next run that writes takes over.
    locks: (await w.leases()).filter(({ spec }) => Date.parse(spec.renewTime) > Date.now() - 3_600_000),
    backups: (await w.secrets()).flatMap(({ data }) =>
      data["index.json"] ? [JSON.parse(atob(data["index.json"])).reason] : [],
    ),
  };
  return parseJson(
    stringifyJson(state)
      .replaceAll(w.namespace, "test")
      .replace(/\b([\da-f]{20}|[\da-f]{32})\b/g, "digest"),
  );
}
