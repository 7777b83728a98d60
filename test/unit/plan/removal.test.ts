import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { deployersOf } from "../../../hooks/src/model/deployer.js";
import { specTakesAway } from "../../../hooks/src/plan/specs/bridge.js";
import { cleared, decideRemoval } from "../../../hooks/src/plan/removal/gate.js";
import { compareCrds } from "../../../hooks/src/schema/compare/crds.js";
import { normaliseSpec } from "../../../hooks/src/schema/normalise.js";
import { rootSchema } from "../../support/arbitrary-schemas.js";

test("a thing goes only if something was read, and every claim on it is ours", () => {
  const read = cleared("it has no objects");
  expect(decideRemoval([read])).toEqual({ kind: "remove", evidence: ["it has no objects"] });
  const others = [[], [read, { whose: "unknown" }], [{ whose: "another" }, read]];
  expect(others.map((claims) => decideRemoval(claims).kind)).toEqual(["keep", "keep", "keep"]);
});

const helm = { "meta.helm.sh/release-name": "gpu", "meta.helm.sh/release-namespace": "apps" };
const tracked = (application: string) => ({
  annotations: { "argocd.argoproj.io/tracking-id": `${application}:g/k:n/a` },
});
const argo = [{ manager: "argocd-controller", operation: "Apply" }];

test.each([
  ["a stale Argo CD entry beside Helm's marks", { annotations: helm, managedFields: argo }, [], ["ours", "unknown"]],
  ["an Application with the release's name", tracked("gpu"), [], ["ours"]],
  ["a namesake in another namespace", tracked("team-b_gpu"), [], ["unknown"]],
  ["a namesake, where our own Application is known", tracked("gpu"), ["team-a_gpu"], ["another"]],
  ["Argo CD's other label", { labels: { "argocd.argoproj.io/instance": "app" } }, ["app"], ["ours"]],
  ["the common label alone", { labels: { "app.kubernetes.io/instance": "gpu" } }, [], []],
  ["Flux's field manager alone", { managedFields: [{ manager: "kustomize-controller" }] }, [], ["unknown"]],
])("the claims of %s", (_, metadata, applications, whose) => {
  const claims = deployersOf({ name: "a", ...metadata }, { namespace: "apps", release: "gpu", applications });
  expect(claims.map((claim) => claim.whose)).toEqual(whose);
});

test("diff and the planner agree on what takes something away", () => {
  const subresources = fc.constantFrom(undefined, undefined, { status: {} });
  const crd = fc.tuple(rootSchema, subresources).map(([openAPIV3Schema, subresources]) => {
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema }, subresources }];
    return {
      metadata: { name: "ws.g" },
      spec: normaliseSpec({ group: "g", scope: "Cluster", names: { plural: "ws", kind: "W" }, versions }),
    };
  });
  const agree = fc.property(crd, crd, (before, after) => {
    const changes = compareCrds({ before: [before], after: [after] });
    const breaks = changes.some(({ impact }) => impact === "breaking");
    // A new default breaks nobody, but the old operator would read it, so it waits for post too. So does any new CEL rule.
    const waits = breaks || changes.some(({ code, rules }) => code === "default-changed" || rules);
    expect({ changes, takesAway: specTakesAway(before.spec, after.spec) }).toEqual({ changes, takesAway: waits });
  });
  fc.assert(agree, { seed: 10, numRuns: 2_000 });
});
