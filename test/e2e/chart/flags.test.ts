import { expect, test } from "@jest/globals";
import type { Command } from "commander";
import { buildHookProgram } from "../../../hooks/src/cli/hook-program.js";
import { buildProgram as buildOperator } from "../../../operator/src/options.js";
import { operatorChart, Widgets, writeChart } from "../../support/helm-charts.js";
import { render } from "../../support/helm.js";

/** The arguments of each pod, by the name of the object that holds it. */
async function commandLines(chart: string, flags: string[] = []): Promise<[string, string[]][]> {
  return (await render(chart, flags)).flatMap(({ kind, metadata, spec }) => {
    const pod = kind === "Pod" ? spec : spec?.template?.spec;
    return pod ? [[metadata.name, pod.containers[0].args]] : [];
  });
}

/** The real parser, with every action taken out. It throws on whatever it would reject. */
function parse(program: Command, args: string[]): Record<string, unknown> {
  let options = {};
  for (const command of [program, ...program.commands]) {
    command.exitOverride().configureOutput({ writeErr: () => undefined });
    if (command.commands.length === 0) command.action(() => void (options = command.opts()));
  }
  program.parse(args, { from: "user" });
  return options;
}

test("the operator's chart passes only flags that its programs have", async () => {
  const lines = await commandLines(operatorChart);
  expect(lines).toHaveLength(7);
  for (const [name, args] of lines) {
    expect(parse(name === "demo-operator" ? buildOperator() : buildHookProgram(), args)).toMatchObject({
      namespace: "apps",
    });
  }
});

test("every value that becomes a flag is understood, in a subchart too", async () => {
  const widgets = new Widgets("flags");
  const crdlift = {
    settle: "1m30s",
    timeout: "0.5h",
    allow: ["object-invalid", `object-invalid=${widgets.name}`],
    waitFor: ["Deployment/operator", "statefulset/db"],
    copyInPost: [widgets.name],
    verbose: true,
    concurrency: 4,
    qps: 2.5,
    backupDir: "/backups",
    helmStorageNamespace: "flux-system",
    output: "json",
    appVersion: "v2.0.0",
    deleteCrds: true,
    crdPatches: { [widgets.name]: { metadata: { labels: { a: "b" } } } },
  };
  const files = {
    "values.yaml": { crdlift },
    "crdlift/crds/w.yaml": widgets.crd(["b"]),
    "crdlift/migrations/1.yaml": widgets.move("spec.a", "spec.b"),
  };
  const lines = await commandLines(writeChart({ crdlift: false, subcharts: [{ name: "sub", files }] }));
  const options = Object.fromEntries(
    lines.map(([name, args]) => [name.replace(/^demo-crdlift-\w+-/, ""), parse(buildHookProgram(), args)]),
  );
  const common = { release: "demo", namespace: "apps", output: "json", verbose: true };
  const ofRelease = {
    ...common,
    scope: "sub",
    timeout: 1_800_000,
    qps: 2.5,
    backupDir: "/backups",
    helmStorageNamespace: "flux-system",
  };
  const upgrade = {
    ...ofRelease,
    settle: 90_000,
    concurrency: 4,
    appVersion: "v2.0.0",
    allow: [{ code: "object-invalid" }, { code: "object-invalid", crd: widgets.name }],
    waitFor: [{ name: "operator" }, { name: "db" }],
    copyInPost: [widgets.name],
    migrations: ["/crdlift/work/migrations"],
    crdPatches: "/crdlift/work/crd-patches.yaml",
  };
  expect(Object.keys(options)).toHaveLength(6);
  expect(options).toMatchObject({
    pre: { ...upgrade, phase: "pre" },
    post: { ...upgrade, phase: "post" },
    "pre-rollback": { ...upgrade, phase: "pre", rollback: true },
    "post-rollback": { ...upgrade, phase: "post", rollback: true },
    uninstall: { ...ofRelease, deleteCrds: true },
    doctor: common,
  });
  expect([options.pre.rollback, options.post.rollback]).toEqual([undefined, undefined]);
});

test("a flag that the code lacks is caught", async () => {
  const lines = await commandLines(operatorChart, ["--set=crdlift.extraArgs={--leader-elect}"]);
  const [, args] = lines.find(([name]) => name === "demo-crdlift-pre")!;
  expect(() => parse(buildHookProgram(), args)).toThrow("unknown option '--leader-elect'");
});
