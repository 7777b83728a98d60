import { once } from "node:events";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTcpServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { parse, parseAllDocuments, stringify } from "yaml";
import { crdlift, exited, program } from "../support/cli.js";
import { operatorChart, scratchFolder, writeChart } from "../support/helm-charts.js";
import { repositoryRoot, run, toolPath, useLab, type Lab } from "../support/lab.js";
import { readOnlyKubeconfig, verdictOf } from "../support/read-only.js";

const folder = scratchFolder();
const file = (name: string, content: object | string) => {
  writeFileSync(join(folder, name), typeof content === "string" ? content : stringify(content));
  return join(folder, name);
};
const policy = file("audit.yaml", {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  rules: [{ level: "Metadata", users: ["system:serviceaccount:default:ci"] }],
});
const audited = (name: string) =>
  useLab({ apiOnly: true, apiServerArgs: [`--audit-policy-file=${policy}`, `--audit-log-path=${folder}/${name}.log`] });
const labs = { east: audited("east"), west: audited("west") };
/** It takes connections, and never answers. */
const dead = createTcpServer((socket) => socket.on("error", () => undefined).resume());

const crd = (properties: object) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { plural: "widgets", kind: "Widget" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } },
      },
    ],
  },
});
const OLD = file("old.yaml", crd({ size: { type: "integer" }, colour: { type: "string" } }));
const NEW = file("new.yaml", crd({ size: { type: "integer", maximum: 100 } }));
const PLAN = ["plan", "--read-only", "--release=main", "--namespace=default", "--timeout=10s"];
const contexts = (...names: string[]) => names.map((name) => `--context=${name}`);
let kubeconfig: string;

async function populate(lab: Lab, name: string, spec: object): Promise<string> {
  exited(0, await crdlift(lab, ["upgrade", `--crds=${OLD}`, "--release=main", "--namespace=default"]));
  await lab.apply({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name }, spec });
  return readOnlyKubeconfig(lab, "ci", ["example.com", "gpu.crdlift.dev"]);
}

beforeAll(async () => {
  await once(dead.listen(0, "127.0.0.1"), "listening");
  const paths = [populate(labs.east, "tinted", { colour: "red" }), populate(labs.west, "big", { size: 500 })];
  const [east, west] = (await Promise.all(paths)).map((path) => parse(readFileSync(path, "utf8")));
  const server = `https://127.0.0.1:${(dead.address() as AddressInfo).port}`;
  const north = { ...east, clusters: [{ cluster: { ...east.clusters[0].cluster, server } }] };
  const all = Object.entries({ north, east, west, "east-2": east, "@team *east*": east });
  kubeconfig = file("kubeconfig", {
    clusters: all.map(([name, { clusters }]) => ({ ...structuredClone(clusters[0]), name })),
    users: all.map(([name, { users }]) => ({ ...structuredClone(users[0]), name })),
    contexts: all.map(([name]) => ({ name, context: { cluster: name, user: name } })),
  });
});
afterAll(() => void dead.close());

const plan = async (args: string[], env = {}) => {
  const outcome = await crdlift(labs.east, [...PLAN, ...args], { kubeconfig, env });
  const { clusters = [] } = outcome as unknown as { clusters?: { context: string; status: string }[] };
  return { ...outcome, statuses: Object.fromEntries(clusters.map(({ context, status }) => [context, status])) };
};

test.concurrent("an account that can only read plans two clusters and a dead one, and sends no write", async () => {
  const args = [`--crds=${NEW}`, "--all-contexts"];
  const [report, comment] = await Promise.all([
    plan(args),
    run(process.execPath, [program, ...PLAN, ...args, "-o", "markdown", `--kubeconfig=${kubeconfig}`], {
      allowFailure: true,
    }),
  ]);
  expect(report).toMatchObject({ code: 1, statuses: { north: "failed", east: "planned", west: "refused" } });
  expect(report.found("field-in-use")).toMatchObject([{ severity: "warning", object: "default/tinted" }]);
  expect(report.found("object-invalid")).toMatchObject([{ object: "default/big", contexts: ["west"] }]);

  expect(comment.code).toBe(1);
  expect(comment.stdout.match(/^(\*\*|###).*/gm)).toEqual([
    "**Refused. 5 clusters: 1 refused, 1 not planned, 3 with warnings.**",
    "### ❌ 1 cluster refused",
    "### ❓ 1 cluster not planned",
    "### ⚠️ 3 clusters with warnings",
  ]);
  expect(comment.stdout).toMatch(/default\/big \| spec\.size \| 500 is above the maximum, 100/);
  expect(comment.stdout).toContain("east, east-2, @&#8203;team \\*east\\*");

  for (const name of Object.keys(labs)) {
    const lines = readFileSync(`${folder}/${name}.log`, "utf8").trim().split("\n");
    expect(new Set(lines.map((line) => JSON.parse(line).verb))).toEqual(new Set(["get", "list"]));
  }
});

test.concurrent("a dead cluster is never counted as passing, and --fail-on makes a warning fail", async () => {
  const outcomes = await Promise.all([
    plan([`--crds=${NEW}`, ...contexts("east", "north"), "--timeout=5s", "--concurrency=1"]),
    plan([`--crds=${NEW}`, ...contexts("east", "east-2")]),
    plan([`--crds=${NEW}`, ...contexts("east", "east-2"), "--fail-on=field-in-use"]),
  ]);
  expect(outcomes).toMatchObject([
    { code: 3, statuses: { east: "planned", north: "failed" } },
    { code: 0, status: "planned" },
    { code: 1, statuses: { east: "refused" } },
  ]);
});

test.concurrent("a cluster where the release is not installed says so", async () => {
  const absent = [`--crds=${NEW}`, ...contexts("east", "west"), "--namespace=elsewhere", "--allow=object-invalid"];
  expect(await plan(absent)).toMatchObject({ code: 0, statuses: { east: "not-installed", west: "not-installed" } });
  expect((await plan([...absent, "--fail-on=release-absent"])).code).toBe(1);
});

test.concurrent("each cluster has its own values, and the chart is rendered once for each distinct set", async () => {
  const template = stringify(crd({ size: { type: "integer", maximum: "MOST" } })).replace("MOST", "{{ .Values.most }}");
  const chart = writeChart({ crdlift: false, files: { "templates/crd.yaml": template, "values.yaml": { most: 100 } } });
  mkdirSync(join(folder, "values"));
  for (const [name, most] of Object.entries({ east: 200, "east-2": 200, west: 1000 }))
    file(`values/${name}.yaml`, { most });
  const helm = file("helm", `#!/bin/sh\necho "$1" >>"$0.calls"\nexec "${await toolPath("helm3")}" "$@"\n`);
  chmodSync(helm, 0o755);
  const args = [`--crds=${chart}`, `--values=${folder}/values/{context}.yaml`, ...contexts("east", "west", "east-2")];

  const outcome = await plan(args, { HELM_BIN: helm });
  expect(Object.entries(outcome.statuses)).toEqual(["east", "west", "east-2"].map((name) => [name, "planned"]));
  expect(readFileSync(`${helm}.calls`, "utf8").match(/^template/gm)).toHaveLength(2);

  const more = [...args, ...contexts("@team *east*")];
  expect((await plan(more, { HELM_BIN: helm })).code).toBe(2);
  expect((await plan([...more, "--ignore-missing-values"], { HELM_BIN: helm })).code).toBe(0);
});

test.concurrent("on the example chart, a read-only plan and a full one agree but for the checks left", async () => {
  const env = { HELM_BIN: await toolPath("helm3") };
  const args = [`--crds=${operatorChart}`, "--release=gpu", "--namespace=default", "--set=crdlift.settle=0s"];
  const both = async () => {
    const full = await crdlift(labs.east, ["plan", ...args], { env });
    const readOnly = await plan([...args, ...contexts("east")], env);
    expect(verdictOf(readOnly)).toEqual(verdictOf(full));
    return readOnly;
  };
  expect((await both()).found("check-skipped").at(-1)!.message).toContain("accepts the CRDs");
  exited(0, await crdlift(labs.east, ["upgrade", ...args, "--phase=pre"], { env }));
  expect((await both()).actions).toContain("apply-resource");
});

test.concurrent("the Action keeps one comment of its own up to date, and fails as the plan does", async () => {
  const comments = Array.from({ length: 120 }, (_, id) => ({
    id,
    user: { type: "User", login: `user-${id}` },
    body: "<!-- crdlift plan -->\nPassed.",
  }));
  const api = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, "http://localhost");
    const answer = (status: number, body: object) => void response.writeHead(status).end(JSON.stringify(body));
    const route = `${request.method} ${pathname.replace("/repos/example/fleet/issues/", "")}`;
    if (request.headers.authorization !== "Bearer token") return answer(401, {});
    const [page, size] = ["page", "per_page"].map((key) => Number(searchParams.get(key)));
    if (route === "GET 7/comments") return answer(200, comments.slice((page - 1) * size, page * size));
    const id = route === "POST 7/comments" ? comments.length : /^PATCH comments\/(\d+)$/.exec(route)?.[1];
    if (id === undefined) return answer(403, { message: "Resource not accessible by integration" });
    comments[id] = { id: Number(id), user: { type: "Bot", login: "bot" }, ...((await json(request)) as object) };
    answer(200, comments[id]);
  });
  await once(api.listen(0, "127.0.0.1").unref(), "listening");
  const action = (...args: string[]) =>
    run(process.execPath, [join(repositoryRoot, ".github/actions/plan/comment.mjs")], {
      allowFailure: true,
      env: {
        KUBECONFIG: kubeconfig,
        GITHUB_API_URL: `http://127.0.0.1:${(api.address() as AddressInfo).port}`,
        GITHUB_REPOSITORY: "example/fleet",
        GITHUB_EVENT_PATH: file("event.json", JSON.stringify({ pull_request: { number: 7 } })),
        GITHUB_STEP_SUMMARY: join(folder, "summary.md"),
        INPUT_TOKEN: "token",
        INPUT_ARGS: [`--crds=${NEW}`, "--release=main", "--namespace=default", ...args, ""].join("\n"),
      },
    });

  expect((await action(...contexts("east", "west"))).code).toBe(1);
  expect(comments.slice(120)).toMatchObject([{ body: expect.stringMatching(/Refused[^]*default\/big/) }]);
  expect((await action(...contexts("east", "@team *east*"))).code).toBe(0);
  expect(comments.slice(120)).toMatchObject([{ body: expect.stringContaining("Passed. 2 clusters") }]);
  expect((await action("--no-such-flag")).code).toBe(2);
  expect(comments.slice(120)).toMatchObject([{ body: expect.stringContaining("could not run") }]);
  expect(comments[0].body).toContain("Passed.");
  api.close().closeAllConnections();
});

test("the example alert fails once an upgrade has been unfinished for longer than its grace", async () => {
  const example = readFileSync(join(repositoryRoot, "examples/fleet/alert.yaml"), "utf8");
  await labs.west.kubectl(["apply", "--dry-run=server", "-f", "-"], { input: example });
  const { args } = parseAllDocuments(example)[2].toJS().spec.jobTemplate.spec.template.spec.containers[0];
  const alert = (...more: string[]) => crdlift(labs.west, [...args, "--context=west", ...more], { kubeconfig });
  const upgrade = [`--crds=${NEW}`, "--release=main", "--namespace=default", "--allow=object-invalid"];
  const ship = async (phase: string) =>
    exited(0, await crdlift(labs.west, ["upgrade", ...upgrade, `--phase=${phase}`]));
  exited(0, await alert("--grace=1ms"));

  const started = Date.now();
  await ship("pre");
  const [{ message }] = exited(0, await alert()).found("upgrade-under-way");
  expect(Math.abs(Date.parse(message.split(" ").at(-1)!) - started)).toBeLessThan(60_000);
  await ship("pre");
  expect(exited(1, await alert("--grace=1ms")).found("upgrade-unfinished")).toMatchObject([{ message }]);

  await ship("post");
  exited(0, await alert("--grace=1ms"));
});
