/* eslint-disable @typescript-eslint/no-explicit-any -- tests read whatever the server stores */
import { object, text, type Shipment, type Widgets } from "./widgets.js";

/** A step that moves one field of `spec` to another. */
export const move = (from: string, to: string, more: object = {}) => ({
  move: { from: `spec.${from}`, to: `spec.${to}`, ...more },
});

/** The CRD with these text fields in `spec`. */
export const having = (w: Widgets, ...names: string[]) =>
  w.crd({ spec: object(Object.fromEntries(names.map((name) => [name, text]))) });

export const specOf = async (w: Widgets, name = "w", version?: string) => (await w.get(name, version)).spec;

export async function inPhases(w: Widgets, crd: object, shipment: Shipment = {}) {
  await w.ship(crd, { ...shipment, phase: "pre" });
  return w.ship(crd, { ...shipment, phase: "post" });
}

/** As an operator's client does: it reads the object, and writes back only the fields of `spec` that its release has. */
export async function typedUpdate(w: Widgets, known: string[], edits: object = {}, name = "w"): Promise<any> {
  const { apiVersion, kind, metadata, spec = {}, status } = await w.get(name);
  const kept = Object.fromEntries(Object.entries(spec).filter(([key]) => known.includes(key)));
  const body = { apiVersion, kind, metadata, spec: { ...kept, ...edits }, status };
  return w.api.request({ method: "PUT", path: w.path(name), query: { fieldManager: "operator" }, body });
}
