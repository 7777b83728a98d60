import { expect, test } from "@jest/globals";
import { Application, useArgoCd } from "../../support/argocd.js";
import { Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, HELMS } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";
import { renamingChart, withTypedOperators } from "../../support/typed-operators.js";

const lab = useLab();
useArgoCd(lab);

for (const helm of HELMS) {
  test.concurrent(`a fence holds up no ${helm} upgrade or rollback with --wait`, async () => {
    const [release, widgets] = [new HelmRelease(lab, helm, helm), new Widgets(helm)];
    const flags = ["--set=own=true", "--wait", "--timeout=3m"];
    await withTypedOperators(lab, widgets, async (settled) => {
      await release.install(renamingChart(widgets, 1));
      await release.upgrade(renamingChart(widgets, 1), ...flags);
      await lab.apply(widgets.object("users", { a: "users" }), helm);
      expect(await settled(1)).toEqual({ own: "own", bare: "bare", users: "users" });
      await release.upgrade(renamingChart(widgets, 2), ...flags);
      expect(await settled(2)).toEqual({ own: "own", bare: undefined, users: "users" });
      await release.rollback(2, ...flags.slice(1));
      expect(await settled(1)).toEqual({ own: "own", bare: "bare", users: "users" });
    });
  });
}

test.concurrent("a fence holds up no sync, while another team's Application heals the old field", async () => {
  const widgets = new Widgets("healed");
  const [app, tenant] = ["healed", "tenant"].map((name) => new Application(lab, name, { selfHeal: true }));
  const sending = (a: string) =>
    writeChart({ crdlift: false, files: { "templates/w.yaml": widgets.object("theirs", { a }) } });
  await withTypedOperators(lab, widgets, async (settled) => {
    await app.deploy(renamingChart(widgets, 1));
    await tenant.deploy(sending("allow"));
    expect(await settled(1)).toEqual({ theirs: "allow" });
    await app.deploy(renamingChart(widgets, 2));
    expect(await settled(2)).toEqual({ theirs: "allow" });
    const theirs = () => lab.get(widgets.name, "theirs", "-n", "tenant");
    await waitFor("self-heal", async () => (await theirs()).spec.a === "allow", { timeoutMs: 120_000 });

    await tenant.commit(sending("deny"));
    const { operationState } = await tenant.finished();
    expect(operationState).toMatchObject({ phase: "Failed", message: expect.stringContaining("crdlift convert") });
    expect((await theirs()).spec).toEqual({ a: "allow", b: "allow" });
  });
});
