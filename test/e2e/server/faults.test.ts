import { beforeAll, describe, expect, test } from "@jest/globals";
import type { Fault } from "../../../scripts/src/lab/relay.js";
import { beforeFullUpgrade, endState, fullUpgrade } from "../../support/full-upgrade.js";
import { waitFor } from "../../support/lab.js";
import { integer, object, ownersOf, text, useWidgets, type Widgets } from "../../support/widgets.js";

const { lab, fresh, scenario } = useWidgets(["--max-requests-inflight=40", "--max-mutating-requests-inflight=20"]);
const isObjectWrite = (w: Widgets, { isWrite, url }) => isWrite && url.startsWith(`/apis/${w.group}`);
let expected: unknown;

beforeAll(async () => {
  const w = await fresh();
  await beforeFullUpgrade(w);
  await fullUpgrade(w);
  expected = await endState(w);
});

describe("side by side", () => {
  const faults: Record<string, Fault> = {
    "a 429 with Retry-After": { status: 429, retryAfter: 1 },
    "a 500": { status: 500 },
    "a 503": { status: 503 },
    "a dropped connection": "drop",
    "a lost answer": "drop-answer",
  };
  for (const [name, fault] of Object.entries(faults)) {
    scenario(`${name} at the first try of each write, and at some reads, changes nothing in the end`, async (w) => {
      await beforeFullUpgrade(w);
      const tried = new Set<string>();
      let reads = 0;
      const intercept = ({ isWrite, method, url }) => {
        const key = `${method} ${url}`;
        if (isWrite ? tried.has(key) : ++reads % 15 !== 0) return;
        tried.add(key);
        return fault;
      };
      await fullUpgrade(w, { intercept });
      expect(await endState(w)).toEqual(expected);
    });
  }

  scenario("two upgrades at once both succeed, and the second waits for the first", async (w) => {
    await beforeFullUpgrade(w);
    const outcomes = await Promise.all([fullUpgrade(w), fullUpgrade(w)]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["done", "unchanged"]);
    expect(await endState(w)).toEqual(expected);
  });

  scenario("two releases that upgrade one CRD at once both succeed", async (w) => {
    const releases = ["a", "b"];
    const ship = (versions: string[], version: string) =>
      Promise.all(
        releases.map((release) => w.ship(w.crd({ versions }), { release, version, flags: ["--chart=widgets"] })),
      );
    await ship(["v1beta1"], "1.0.0");
    await w.putMany(20, (size) => ({ size }), "v1beta1");
    await ship(["v1"], "2.0.0");
    expect([await w.served(), await w.storedIn(), (await w.stored()).length]).toEqual([["v1"], ["v1"], 20]);
  });

  scenario("a living holder keeps the lock past its duration, and a dead one's is taken over", async (w) => {
    let release = () => {};
    const held = new Promise<void>((resolve) => (release = resolve));
    let holder;
    const first = w.ship(w.crd(), {
      exits: null,
      async intercept({ isWrite, url }, child) {
        if (!isWrite || !url.includes(w.name)) return;
        holder = child;
        return held.then(() => "drop");
      },
    });
    await waitFor("the first run to hold the lock", async () => holder);
    const second = w.ship(w.crd());
    await w.api.sleep(18_000);
    expect(await w.live()).toBeUndefined();
    holder.kill("SIGKILL");
    release();
    expect([(await first).code, (await second).status]).toEqual([null, "done"]);
    expect((await second).stderr).toContain("waiting for another run");
  });

  scenario("a run that has lost its lock stops", async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    const intercept = async ({ isWrite, url }) => {
      if (!isWrite || !url.includes(w.name)) return;
      const [{ metadata }] = await w.leases();
      await w.api.mergePatch(`${w.leasesPath}/${metadata.name}`, { spec: { holderIdentity: "another" } });
    };
    const { findings } = await w.ship(w.crd(), { intercept, flags: ["--settle=60s"], exits: 3 });
    expect(findings.at(-1)).toMatchObject({ code: "stopped", message: "another run has taken the lock" });
  });

  scenario("SIGTERM stops it with exit 3, unlocked and with its place saved", async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(30, () => ({}), "v1beta1");
    let seen = 0;
    const intercept = async (request, child) => {
      if (!isObjectWrite(w, request) || ++seen < 11) return;
      child.kill("SIGTERM");
      return "drop" as const;
    };
    const stopped = await w.ship(w.crd(), { intercept, flags: ["--concurrency=1"], exits: 3 });
    expect([stopped.findings.at(-1)?.code, await w.leases()]).toEqual(["stopped", []]);
    expect((await w.ship(w.crd())).writes.filter((request) => isObjectWrite(w, request))).toHaveLength(20);
  });

  scenario("a list token that expires doesn't restart the work", async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(45, () => ({}), "v1beta1");
    let pages = 0;
    const intercept = ({ url }) =>
      url.includes("/widgets?") && url.includes("continue=") && pages++ % 2 === 0 ? { status: 410 } : undefined;
    const outcome = await w.ship(w.crd(), { intercept });
    expect([outcome.writes.filter((request) => isObjectWrite(w, request)).length, await w.storedIn()]).toEqual([
      45,
      ["v1"],
    ]);
  });

  scenario("objects edited, created and deleted in the middle of a pass end up right", async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(3, (size) => ({ size }), "v1beta1");
    let meddled = false;
    const intercept = async (request) => {
      if (meddled || !isObjectWrite(w, request)) return;
      meddled = true;
      await w.patch("w0000", { spec: { size: 10 } });
      await w.remove("w0001");
      await w.put("late", { size: 11 });
    };
    const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
    await w.ship(w.crd({ spec: object({ count: integer }) }), { steps, intercept, flags: ["--concurrency=1"] });
    expect((await w.stored()).map(({ metadata, spec }) => [metadata.name, spec])).toEqual([
      ["late", { count: 11 }],
      ["w0000", { count: 10 }],
      ["w0002", { count: 2 }],
    ]);
    expect([await w.served(), await w.fields()]).toEqual([["v1"], ["count"]]);
  });

  scenario("an old path written again just after its move is carried over", async (w) => {
    await w.ship(w.crd());
    await w.putMany(2, () => ({ size: 1 }));
    let meddled = false;
    const intercept = async (request) => {
      if (meddled || !isObjectWrite(w, request) || !request.url.includes("w0001")) return;
      meddled = true;
      await w.patch("w0000", { spec: { size: 2 } });
    };
    const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
    await w.ship(w.crd({ spec: object({ count: integer }) }), { steps, intercept, flags: ["--concurrency=1"] });
    expect([(await w.stored()).map(({ spec }) => spec), await w.fields()]).toEqual([
      [{ count: 2 }, { count: 1 }],
      ["count"],
    ]);
  });

  scenario(
    "a client that keeps writing through a dropped version keeps it served, and once it stops, breaks no apply",
    async (w) => {
      await w.ship(w.crd({ versions: ["v1beta1"] }));
      await w.put("a", { size: 0 }, { version: "v1beta1" });
      let edits = 0;
      const intercept = async ({ method }) => {
        const labels = { edits: String(++edits) };
        if (method === "GET")
          await w.patch("a", { metadata: { labels } }, { version: "v1beta1" }).catch(() => undefined);
      };
      expect((await w.ship(w.crd(), { intercept })).found("version-in-use")).toHaveLength(1);
      expect([await w.served(), await w.storedIn()]).toEqual([["v1", "v1beta1"], ["v1"]]);
      await w.api.sleep(2_000);
      await w.ship(w.crd());
      expect((await w.live()).spec.versions).toMatchObject([{ name: "v1" }]);
      expect(ownersOf(await w.put("a", { size: 1 }, { force: false }), "f:metadata.f:labels")).toEqual(["editor"]);
    },
  );

  scenario("--concurrency and --qps bound every request", async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(30, () => ({}), "v1beta1");
    const arrivals: number[] = [];
    let [open, most] = [0, 0];
    const intercept = async ({ url }) => {
      if (url.includes("/leases")) return;
      most = Math.max(most, ++open);
      await w.api.sleep(20);
      open--;
    };
    await w.ship(w.crd(), { intercept, flags: ["--concurrency=2"] });
    expect(most).toBe(2);
    const started = Date.now();
    await w.ship(w.crd({ versions: ["v2"] }), {
      command: "plan",
      flags: ["--qps=5"],
      intercept: () => void arrivals.push(Date.now()),
    });
    expect(arrivals.at(-1) - started).toBeGreaterThanOrEqual(200 * (arrivals.length - 1));
  });

  scenario("a writer that edits throughout loses no edit", async (w) => {
    const log = { type: "object", additionalProperties: text };
    const shape = (field: string, storage: string) =>
      w.crd({
        versions: ["v1beta1", "v1"],
        storage,
        spec: object({ [field]: integer, log }),
        status: object({ [field]: integer }),
      });
    await w.ship(shape("size", "v1beta1"));
    await w.putMany(10, () => ({ size: 0, log: {} }));
    const wanted = Array.from({ length: 10 }, () => ({ spec: { count: 0, log: {} }, status: undefined }));
    // Like an operator, it writes the old shape until it is replaced, and the new one from then on. Both write every
    // status. An edit to both ends of a spec field would be a conflict, so there each keeps to half of the objects.
    let field: string | undefined = "size";
    const edit = async () => {
      for (let n = 1, now = field; now !== undefined && now === field; n++) {
        const isOwn = n % 2 === (now === "size" ? 0 : 1);
        await w.patch(`w000${n % 10}`, { spec: { [now]: isOwn ? n : undefined, log: { [`${now}${n}`]: "x" } } });
        const seen = now === "size" ? n : -n;
        await w.patch(`w000${n % 10}/status`, { status: { [now]: seen } });
        const item = wanted[n % 10];
        if (isOwn) item.spec.count = n;
        item.spec.log[`${now}${n}`] = "x";
        item.status = { count: seen };
        await w.api.sleep(5);
      }
    };
    const shipment = {
      steps: ["spec", "status"].map((top) => ({ move: { from: `${top}.size`, to: `${top}.count` } })),
    };
    const oldOperator = edit();
    await w.ship(shape("count", "v1"), { ...shipment, phase: "pre" });
    field = undefined;
    await oldOperator;
    field = "count";
    const newOperator = edit();
    await w.ship(shape("count", "v1"), { ...shipment, phase: "post" });
    field = undefined;
    await newOperator;
    const contents = (objects) => objects.map(({ spec, status }) => ({ spec, status }));
    expect(contents((await w.api.get(w.path())).items)).toEqual(wanted);
    // The final CRD prunes the marker on every read, but etcd has it until the object's next write.
    const stored = await w.stored();
    for (const { status } of stored) delete status.crdliftBridge;
    expect(contents(stored)).toEqual(wanted);
    expect([await w.storedIn(), await w.fields()]).toEqual([["v1"], ["count", "log"]]);
  });
});

describe("alone", () => {
  test("a migration finishes through the 429s of a tight priority level", async () => {
    const w = await fresh();
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(150, () => ({}), "v1beta1");
    const account = { namespace: w.namespace, name: "hook" };
    const kubeconfig = await lab.kubeconfigFor(w.namespace, "hook");
    await lab.kubectl([
      "create",
      "clusterrolebinding",
      w.namespace,
      "--clusterrole=cluster-admin",
      `--serviceaccount=${w.namespace}:hook`,
    ]);
    const group = `/apis/flowcontrol.apiserver.k8s.io/${(await w.api.request({ path: "/apis/flowcontrol.apiserver.k8s.io" })).preferredVersion.version}`;
    const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: "Reject" } };
    const everything = { verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true, namespaces: ["*"] };
    const rules = [{ subjects: [{ kind: "ServiceAccount", serviceAccount: account }], resourceRules: [everything] }];
    const metadata = { name: "tight" };
    await w.api.request({
      method: "POST",
      path: `${group}/prioritylevelconfigurations`,
      body: { metadata, spec: { type: "Limited", limited } },
    });
    await w.api.request({
      method: "POST",
      path: `${group}/flowschemas`,
      body: { metadata, spec: { matchingPrecedence: 5, priorityLevelConfiguration: metadata, rules } },
    });
    await waitFor(
      "the flow schema",
      async () => (await w.api.request({ path: `${group}/flowschemas/tight` })).status?.conditions,
    );

    await w.ship(w.crd(), { kubeconfig });
    expect([await w.served(), await w.storedIn()]).toEqual([["v1"], ["v1"]]);
    expect(await w.api.text({ path: "/metrics" })).toMatch(
      /^apiserver_flowcontrol_rejected_requests_total\{flow_schema="tight".* [1-9]/m,
    );
  });

  test("the API server restarts in the middle of an upgrade", async () => {
    const w = await fresh();
    await beforeFullUpgrade(w);
    let restart: Promise<void> | undefined;
    const intercept = async (request) => {
      if (restart || !isObjectWrite(w, request) || !request.url.includes("/widgets/a")) return;
      restart = lab.restartApiServer();
      await w.api.sleep(1_000);
    };
    await fullUpgrade(w, { intercept });
    await restart;
    expect(await endState(w)).toEqual(expected);
  });
});
