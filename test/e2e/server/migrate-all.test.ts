import { expect } from "@jest/globals";
import { crdlift, exited } from "../../support/cli.js";
import { useWidgets } from "../../support/widgets.js";

// On a shared server, --all would also meet the CRDs that other tests have broken on purpose.
const { lab, scenario } = useWidgets();

scenario("--all looks at every CRD, and a wrong name or none is bad input", async (w) => {
  await w.install(w.crd({ versions: ["v1alpha1"] }));
  await w.install(w.crd({ versions: ["v1alpha1", "v1"] }));
  const { steps } = await crdlift(lab, ["migrate", "--all", "--dry-run"]);
  expect(steps).toContainEqual(expect.objectContaining({ action: "trim-stored-versions", crd: w.name }));
  for (const args of [[], ["nothing.example.com"], ["--all", w.name]])
    exited(2, await crdlift(lab, ["migrate", ...args]));
});
