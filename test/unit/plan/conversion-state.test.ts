import { expect, test } from "@jest/globals";
import { bridgeCa, finalCa } from "../../../hooks/src/plan/specs/ca-bundle.js";
import { conversionStateOf } from "../../../hooks/src/plan/assess/conversion-state.js";
import { crdWith } from "../../support/crd.js";

const by = (name: string, caBundle?: string) => ({
  strategy: "Webhook",
  webhook: { clientConfig: { service: { namespace: "a", name }, caBundle } },
});
const NONE = { strategy: "None" };

/** Each version has a field of its own. The last is the storage version. */
function crd(versions: string[], conversion: object, storedVersions = versions.slice(-1)) {
  const made = crdWith({ type: "object" }, "Widget", "example.com", versions, { conversion });
  for (const { name, schema } of made.spec.versions) schema.openAPIV3Schema.properties = { [name]: { type: "string" } };
  return { ...made, status: { storedVersions } };
}

const read = (...versions: string[]) => versions.map((version) => ({ version, outcome: "read" }));
const failed = (version: string) => ({ version, outcome: "failed", error: "no" });
const [one, two] = [["v1"], ["v1", "v2"]];
const back = { isRollback: true };

test.each([
  ["none", "neither has a webhook", crd(one, NONE), crd(two, NONE), {}, {}],
  ["none", "the live stanza is dormant", crd(one, by("a")), crd(two, NONE), {}, {}],
  ["none", "the shipped stanza is dormant", crd(two, NONE), crd(["v2"], by("a")), {}, {}],
  ["none", "an older release brings one", crd(one, NONE), crd(two, by("a")), { isAhead: false }, {}],
  ["starting", "the release brings one", crd(one, NONE), crd(two, by("a")), {}, {}],
  ["starting", "the release wakes one", crd(one, by("a")), crd(two, by("a")), {}, {}],
  ["starting", "it has yet to answer", crd(two, by("a")), crd(two, by("a")), { trial: { conversion: NONE } }, {}],
  ["starting", "a version comes back", crd(["v2"], NONE), crd(two, by("a")), back, {}],
  ["steady", "only the CA differs", crd(two, by("a", "old")), crd(two, by("a", "new")), {}, {}],
  ["steady", "it answers for a dropped version", crd(two, by("a")), crd(["v2"], by("a")), {}, {}],
  ["steady", "a stored version is dropped", crd(two, by("a"), two), crd(["v2", "v3"], by("a")), {}, { storeAs: "v2" }],
  [
    "steady",
    "it fails for a dropped version alone",
    crd(two, by("a")),
    crd(["v2", "v3"], by("a")),
    { readings: [failed("v1"), ...read("v2")] },
    { unconvertible: ["v1"] },
  ],
  [
    "steady",
    "the older webhook lacks a version",
    crd(["v1", "v2", "v3"], by("a")),
    crd(two, by("a")),
    back,
    { storeAs: "v2", unconvertible: ["v3"] },
  ],
  ["repointing", "the Service differs", crd(two, by("a")), crd(two, by("b")), {}, {}],
  ["repointing", "it has yet to answer", crd(two, by("b")), crd(two, by("b")), { trial: { conversion: by("a") } }, {}],
  [
    "ending",
    "a rollback leaves it",
    crd(two, by("a")),
    crd(one, by("a")),
    back,
    { storeAs: "v1", unconvertible: ["v2"] },
  ],
  ["ending", "storage never moved", crd(two, by("a"), one), crd(one, NONE), back, { unconvertible: ["v2"] }],
  [
    "ending",
    "an upgrade drops it",
    crd(two, by("a"), two),
    crd(["v2"], NONE),
    {},
    { storeAs: "v2", unconvertible: ["v1"] },
  ],
  ["ending", "migrations replace it", crd(two, by("a"), two), crd(["v2"], NONE), { migrates: true }, {}],
  [
    "ending",
    "it is dead already",
    crd(two, by("a"), two),
    crd(["v2"], by("a")),
    { readings: two.map(failed) },
    { unconvertible: ["v1"] },
  ],
  ["foreign", "somebody else set it", crd(two, by("a")), crd(two, by("a")), { isForeign: true }, {}],
  ["shared", "another release is newer", crd(two, by("a")), crd(one, NONE), { isAhead: false }, {}],
])("%s: %s", (kind, _, live, { spec: shipped }, facts, expected) => {
  const readings = read(...live.spec.versions.map(({ name }) => name));
  const usual = { isAhead: true, isRollback: false, isForeign: false, migrates: false, readings };
  expect(conversionStateOf({ ...usual, live, shipped, ...facts })).toEqual({ kind, unconvertible: [], ...expected });
});

const pem = (name: string) => `-----BEGIN CERTIFICATE-----\n${name}\n-----END CERTIFICATE-----\n`;
const [OLD, NEW, BOTH] = [pem("old"), pem("new"), pem("old") + pem("new")].map(btoa);

test.each([
  ["a shipped CA", NEW, {}, BOTH, NEW],
  ["no CA", undefined, {}, OLD, OLD],
  ["a newline", "Cg==", {}, OLD, OLD],
  ["a CA that cert-manager replaces", NEW, { "cert-manager.io/inject-ca-from": "ns/cert" }, OLD, OLD],
  ["a CA, and cert-manager turned off", NEW, { "cert-manager.io/inject-ca-from": "none" }, BOTH, NEW],
])("the bundles of the bridge and the final CRD, for %s", (_, ca, annotations, bridge, final) => {
  const shipped = { ...crd(two, by("a", ca)), metadata: { annotations } };
  const { spec: live } = crd(two, by("a", OLD));
  expect([bridgeCa(shipped, live), finalCa(shipped, live)]).toEqual([bridge, final]);
  expect(bridgeCa(shipped, crd(two, by("a", bridge)).spec)).toBe(bridge);
});
