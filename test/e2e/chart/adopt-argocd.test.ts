import { expect } from "@jest/globals";
import { Application, useArgoCd } from "../../support/argocd.js";
import { slowTest } from "../../support/full.js";
import { adoptedChart } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";
import { Upstream } from "./upstream-chart.js";

const lab = useLab();
useArgoCd(lab);

slowTest(
  "a running Application switches to the adopted chart in place, with server-side apply and pruning",
  async () => {
    const upstream = new Upstream("argo");
    const helm = { parameters: [{ name: "driver.enabled", value: "true" }] };
    const application = new Application(lab, "upstream", { syncOptions: ["ServerSideApply=true"], helm });
    const setup = () => lab.get(upstream.policies.name, "default", "-n", "upstream");
    // Argo CD can take minutes to notice an object of a kind that the same sync created, so Synced is not waited for.
    await application.commit(upstream.chart(1));
    expect((await application.finished()).operationState.phase).toBe("Succeeded");
    const before = await setup();

    await application.deploy(await adoptedChart(upstream.chart(2)));
    expect(await setup()).toMatchObject({ metadata: { uid: before.metadata.uid }, spec: { psa: "enforced" } });
    expect((await lab.get(upstream.drivers.name, "default", "-n", "upstream")).spec).toEqual({ version: "535" });
  },
  600_000,
);
