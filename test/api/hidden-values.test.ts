import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@jest/globals";
import { program, type Outcome } from "../support/cli.js";
import { run } from "../support/lab.js";
import { admit, startWebhook } from "../support/webhook.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();
const MARK = "hunter2";
/** Long enough to be cut short, and with characters that are escaped. */
const secret = (field: string) => `${MARK}-${field} "${MARK}-quoted"\n${`${MARK}-long `.repeat(40)}`;
const FIELDS = ["pattern", "format", "choice", "number", "rule", "cast", "key", "old", "new", "gone", "computed"];
const SPEC = {
  ...Object.fromEntries(FIELDS.map((field) => [field, secret(field)])),
  twice: [MARK, MARK],
  mode: "Fast",
};
const OLD_FIELDS = {
  ...Object.fromEntries(FIELDS.map((field) => [field, text])),
  twice: listOf(text),
  mode: { ...text, enum: ["Fast", "Slow"] },
};
const METADATA = { labels: { team: `${MARK}-label` }, annotations: { note: secret("note") } };

/** Runs a command with and without --show-values. The second proves that there was something to hide. */
async function expectHidden(w: Widgets, command: (flags: string[]) => Promise<Outcome>): Promise<Outcome> {
  const log = join(lab.dir, crypto.randomUUID());
  const hidden = await command([`--termination-log=${log}`, "--verbose"]);
  const events = await w.api.request({ path: `/api/v1/namespaces/${w.namespace}/events` });
  expect(JSON.stringify([{ ...hidden, requests: [], writes: [] }, readFileSync(log, "utf8"), events])).not.toContain(
    MARK,
  );
  expect(JSON.stringify({ ...(await command(["--show-values"])), requests: [], writes: [] })).toContain(MARK);
  return hidden;
}

async function populate(w: Widgets): Promise<void> {
  await w.ship(w.crd({ spec: object(OLD_FIELDS) }));
  await w.put("tenant", SPEC, { metadata: METADATA });
}

scenario("no broken rule quotes an object's string, but a schema's own enum value is shown", async (w) => {
  await populate(w);
  const rules = [
    { rule: "self.rule == 'a'", messageExpression: "'it is ' + self.rule" },
    { rule: "int(self.cast) > 0" },
    { rule: "{'a': 1}[self.key] == 1" },
    { rule: "quantity(self.cast).isInteger()" },
  ];
  const fields = {
    ...OLD_FIELDS,
    pattern: { ...text, pattern: "^a$" },
    format: { ...text, format: "date" },
    choice: { ...text, enum: ["a"] },
    number: integer,
    twice: listOf(text, { "x-kubernetes-list-type": "set" }),
    mode: { ...text, enum: ["Slow"] },
  };
  for (const spec of [object(fields), object(OLD_FIELDS, { "x-kubernetes-validations": rules })]) {
    const crd = w.crd({ spec });
    const { findings } = await expectHidden(w, (flags) => w.ship(crd, { flags, exits: 1, command: "plan" }));
    expect(findings.length).toBeGreaterThanOrEqual(4);
    for (const output of ["text", "markdown"]) {
      const args = [
        program,
        "upgrade",
        "--release=main",
        `--crds=${await w.file([crd])}`,
        `--namespace=${w.namespace}`,
        "-o",
        output,
      ];
      const { stdout, stderr } = await run(process.execPath, args, {
        env: { KUBECONFIG: lab.kubeconfig },
        allowFailure: true,
      });
      expect(stdout).toContain("(hidden)");
      expect(stdout + stderr).not.toContain(MARK);
    }
  }
  const { found } = await w.ship(w.crd({ spec: object(fields) }), { exits: 1, command: "plan" });
  expect(found("object-invalid").map(({ message }) => message)).toContain('"Fast" is not one of ["Slow"]');
});

scenario("no conflict, failed expression or preview of a migration does", async (w) => {
  await populate(w);
  const without = (...names: string[]) =>
    Object.fromEntries(Object.entries(OLD_FIELDS).filter(([name]) => !names.includes(name)));
  const crd = w.crd({ spec: object({ ...without("old", "gone", "computed"), moved: text, count: integer }) });
  for (const [step, exits] of [
    [{ move: { from: "spec.old", to: "spec.new" } }, 1],
    [{ move: { from: "spec.computed", to: "spec.count", value: "int(self)" } }, null],
    [{ move: { from: "spec.computed", to: "spec.count", value: "{'a': 1}[self]" } }, 1],
    [{ move: { from: "spec.old", to: "metadata.labels.moved" } }, 1],
    [{ move: { from: "spec.old", to: "spec.moved", value: "self + self" } }, 0],
  ] as const) {
    const plan = (flags: string[]) => w.ship(crd, { steps: [step], flags, exits, command: "plan" });
    if (exits === null) expect(JSON.stringify((await plan([])).findings)).not.toContain(MARK);
    else await expectHidden(w, (flags) => plan([...flags, "--show-all"]));
  }
});

scenario("nor does an upgrade that a webhook or the server refuses, whose own reason is still shown", async (w) => {
  await populate(w);
  await admit(w, {
    deny: ({ spec, metadata }) =>
      spec.pattern && `weak password ${spec.pattern}, or ${JSON.stringify(spec.twice)}, of ${metadata.labels?.team}`,
  });
  const crd = w.crd({ spec: object(OLD_FIELDS), versions: ["v1", "v2"] });
  const rewrite = await expectHidden(w, (flags) => w.ship(crd, { flags, exits: null }));
  expect(rewrite.found("object-not-written")[0].message).toContain("denied the request: weak password (hidden)");

  const service = { apiVersion: "v1", kind: "Service", metadata: { name: "a" }, spec: { type: MARK, clusterIP: MARK } };
  await w.api.request({ method: "DELETE", path: `/api/v1/namespaces/${w.namespace}/events` });
  await expectHidden(w, (flags) => w.ship(crd, { flags, resources: [service], exits: 1, command: "plan" }));
});

scenario("nor does an operator's condition or its conversion webhook, in status or the doctor", async (w) => {
  const webhook = await startWebhook(lab, ({ objects }) => ({
    result: { status: "Failure", message: `can't parse ${objects[0].spec.pattern}` },
  }));
  const status = object({}, { "x-kubernetes-preserve-unknown-fields": true });
  await w.ship(w.crd({ spec: object(OLD_FIELDS), status }));
  await w.put("tenant", SPEC, { metadata: METADATA });
  const conditions = [{ type: "Ready", status: "False", reason: "LoginFailed", message: `tried ${SPEC.key}` }];
  await w.api.mergePatch(`${w.path("tenant")}/status`, { status: { conditions } });
  const doctor = await expectHidden(w, (flags) => w.run(["doctor", ...flags], 1));
  expect(doctor.found("condition-failed")[0].message).toContain("Ready=False (LoginFailed): tried (hidden)");

  const conversion = {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig: webhook.clientConfig },
  };
  const { spec } = w.crd({ spec: object(OLD_FIELDS), status, versions: ["v2", "v1"], more: { conversion } });
  await w.api.mergePatch(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${w.name}`, { spec });
  await w.api.sleep(1_000);
  const { found } = await expectHidden(w, (flags) => w.run(["status", ...flags]));
  expect(found("version-unreadable")[0].message).toContain("can't parse (hidden)");
  await expectHidden(w, (flags) => w.run(["doctor", ...flags], 1));
  webhook.close();
});

scenario("nor do backups and a restore", async (w) => {
  await populate(w);
  const { gone, ...fields } = OLD_FIELDS as Record<string, typeof text>;
  const outcomes = [
    await w.ship(w.crd({ spec: object(fields) }), { steps: [{ drop: { path: "spec.gone" } }] }),
    await w.run(["backups"]),
    await w.run(["restore"]),
    await w.run(["restore", "--yes"]),
  ];
  expect(JSON.stringify(outcomes.map((outcome) => ({ ...outcome, requests: [], writes: [] })))).not.toContain(MARK);
  expect((await w.get("tenant")).spec.gone).toBe(secret("gone"));
});
