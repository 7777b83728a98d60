import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { Api } from "../../../scripts/src/lab/api.js";
import {
  admitJob,
  createQueues,
  KUEUE_GROUP,
  KueueClient,
  kueueValues,
  NEW_KUEUE,
  OLD_KUEUE,
} from "../../../scripts/src/lab/kueue.js";
import { imagesOf, type OperatorRelease } from "../../../scripts/src/lab/operators.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { HelmRelease, type HelmVersion } from "../../support/helm.js";
import { useLab, waitFor, type Lab } from "../../support/lab.js";
import { describeWithPods } from "../../support/pod-network.js";
import { Deployer, installPlugin, type Way } from "./deployers.js";

const RELEASES = [OLD_KUEUE, NEW_KUEUE];
const NAMESPACE = "kueue-system";
const URGENT = { [`${KUEUE_GROUP}/priority-class`]: "urgent" };

function withoutStanzas(chart: string): string {
  const copy = scratchFolder();
  cpSync(chart, copy, { recursive: true });
  for (const name of readdirSync(join(copy, "templates/crd"))) {
    const file = join(copy, "templates/crd", name);
    writeFileSync(file, readFileSync(file, "utf8").replace(/^ {2}conversion:\n( {4}.*\n)+/m, ""));
  }
  return copy;
}

/** Every kind at every served version, by `VERSION/PLURAL`. */
async function readEverything(lab: Lab) {
  const read = {};
  for (const { spec } of (await lab.get("crd")).items) {
    for (const { name } of spec.versions.filter(({ served }) => served)) {
      const { stdout } = await lab.kubectl(["get", "--raw", `/apis/${KUEUE_GROUP}/${name}/${spec.names.plural}`]);
      read[`${name}/${spec.names.plural}`] = JSON.parse(stdout).items;
    }
  }
  return read;
}

async function expectMeanings(lab: Lab, jobs: Map<string, string | undefined>): Promise<void> {
  const read = await readEverything(lab);
  for (const version of ["v1beta1", ...(read["v1beta2/workloads"] ? ["v1beta2"] : [])]) {
    const isOld = version === "v1beta1";
    expect(read[`${version}/clusterqueues`]).toMatchObject([
      { spec: { [isOld ? "cohort" : "cohortName"]: "research" } },
    ]);
    expect(read[`${version}/localqueues`]).toMatchObject([{ spec: { clusterQueue: "main" } }]);
    for (const [job, priorityClass] of jobs) {
      const { spec, status } = read[`${version}/workloads`].find(({ metadata }) => metadata.name.includes(job));
      expect(status.admission.clusterQueue).toBe("main");
      expect(isOld ? spec.priorityClassName : spec.priorityClassRef?.name).toBe(priorityClass);
    }
  }
}

describeWithPods("the real Kueue", RELEASES, () => {
  describe.each<[Way, HelmVersion, string]>([
    ["the plugin", "helm3", "with"],
    ["the plugin", "helm4", "without"],
    ["the adopted chart", "helm4", "with"],
    ["the adopted chart", "helm3", "without"],
  ])("by %s on %s, from CRDs %s a stanza", (way, helm, stanza) => {
    const lab = useLab({ podNetwork: true, images: imagesOf(RELEASES) });
    const deployer = new Deployer(new HelmRelease(lab, helm, "kueue", NAMESPACE), way);

    test("goes up, back and up again, admits Jobs after each step, and every object keeps its meaning", async () => {
      const api = new Api(lab.server, lab.admin);
      const jobs = new Map<string, string | undefined>();
      const expectWorking = async ({ image }: OperatorRelease, stored: string, restartCount: unknown = 0) => {
        const { items: pods } = await lab.get("pods", "-n", NAMESPACE, "-l", "control-plane=controller-manager");
        expect(pods).toMatchObject([{ status: { containerStatuses: [{ image, ready: true, restartCount }] } }]);
        await expectMeanings(lab, jobs);
        // With no priority class, a Workload that v0.16 admits fails a CEL rule of v1beta1 on every write.
        jobs.set(await admitJob(api), undefined).set(await admitJob(api, URGENT), "urgent");
        await expectMeanings(lab, jobs);
        const workloads = await lab.etcdGet(`/registry/${KUEUE_GROUP}/workloads/`);
        const versions = new Set(workloads.map(({ value }) => JSON.parse(value).apiVersion));
        expect([...versions]).toEqual([`${KUEUE_GROUP}/${stored}`]);
        const pending = `/apis/visibility.${KUEUE_GROUP}/v1beta1/clusterqueues/main/pendingworkloads`;
        await waitFor("Kueue's APIService", () => api.exists(pending), { timeoutMs: 60_000 });
        await deployer.expectHealthy();
      };

      await installPlugin(lab);
      const first = stanza === "with" ? OLD_KUEUE.chart : withoutStanzas(OLD_KUEUE.chart);
      await deployer.install(first, ...kueueValues(OLD_KUEUE));
      await createQueues(api);
      // Under plain Helm, the first pod may start before its CRDs are served.
      await expectWorking(OLD_KUEUE, "v1beta1", expect.any(Number));

      const client = new KueueClient(api, 5_000);
      try {
        await deployer.upgrade(NEW_KUEUE.chart, "--wait", ...kueueValues(NEW_KUEUE));
        await expectWorking(NEW_KUEUE, "v1beta2");
        await deployer.rollback(1, "--wait");
        await expectWorking(OLD_KUEUE, "v1beta1");
        await deployer.upgrade(NEW_KUEUE.chart, "--wait", ...kueueValues(NEW_KUEUE));
        await expectWorking(NEW_KUEUE, "v1beta2");
      } finally {
        await client.stop();
        api.close();
      }
      expect([...client.cohorts]).toEqual(["research"]);
    }, 1_200_000);
  });
});
