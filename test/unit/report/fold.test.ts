import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { foldSteps } from "../../../hooks/src/report/fold-steps.js";
import { Progress } from "../../../hooks/src/report/progress.js";
import { render } from "../../../hooks/src/report/render.js";

const crds = Array.from({ length: 14 }, (_, i) => `kind${i}s.example.com`);
const report = (findings: object[], steps: object[] = []) => ({ status: "planned", summary: "Done.", steps, findings });
const like = (severity: string, more: (crd: string) => object = () => ({})) =>
  crds.map((crd) => ({
    code: "version-unserved",
    severity,
    crd,
    message: "v1beta2 goes",
    remedy: "Use v1.",
    ...more(crd),
  }));

test("like warnings are one, and JSON and --verbose have them all", () => {
  const warnings = report(like("warning"));
  expect(render(warnings, "text")).toBe(
    "! 14 CRDs of example.com (kind0s, kind1s, kind2s and 11 more): v1beta2 goes  [version-unserved]\n  Use v1.\n\nDone.\n",
  );
  expect(render(warnings, "markdown").match(/v1beta2 goes/g)).toHaveLength(1);
  for (const whole of [
    render(warnings, "json"),
    ...["text", "markdown"].map((as) => render(warnings, as, { verbose: true })),
  ]) {
    expect(whole.match(/v1beta2 goes/g)).toHaveLength(14);
  }
});

test("a long list of warnings is cut, and a command in their remedy stays one that can be run", () => {
  const text = render(
    report(like("warning", (crd) => ({ object: `of-${crd}`, remedy: `crdlift migrate ${crd}` }))),
    "text",
  );
  expect(text).toMatch(
    /^! 14 findings[^]*and 6 more; --verbose lists them\n {2}crdlift migrate kind0s.example.com\n {2}Do the same/,
  );
});

test.each(["text", "markdown"])(
  "errors and deletions are all named, and errors stand where a reader looks first, in %s",
  (output) => {
    const steps = crds.map((crd) => ({ action: "prune", crd, description: "delete it" }));
    const text = render(
      report([...like("error"), { code: "note", severity: "info", message: "noted" }], steps),
      output,
    );
    const order = ["kind13s\\).*delete it", "noted", "kind13s\\).*v1beta2 goes"];
    expect(text).toMatch(new RegExp((output === "text" ? order : order.toReversed()).join("[^]*")));
  },
);

test("like steps are one line, on each side of the rollout", () => {
  const each = (phase: string, ...texts: string[]) =>
    crds.flatMap((crd) => texts.map((description) => ({ action: "any", phase, crd, description })));
  const objects = ["x/a", "x/b", "x/c"].map((object) => ({
    action: "apply",
    phase: "post",
    object,
    description: `create ${object}`,
  }));
  const steps = [
    ...each("pre", "bridge"),
    { action: "wait", phase: "post", description: "wait" },
    ...each("post", "store", "trim"),
  ];
  const folded = foldSteps([...steps, ...objects]).map(({ description }) => description);
  expect(folded).toEqual(["bridge", "wait", "store", "trim", "create 3 objects (x/a, x/b, x/c)"]);
});

test("folding loses no step, and keeps each CRD's in order", () => {
  const step = fc.record({
    action: fc.constant("prune"),
    crd: fc.constantFrom("a.x", "b.x", "c.x", "d.x"),
    description: fc.constantFrom("1", "2", "3"),
  });
  const of = (steps, name: string) =>
    steps.filter(({ crd }) => new RegExp(`\\b${name}\\b`).test(crd)).map(({ description }) => description);
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30, size: "max" }), (steps) => {
      for (const name of "abcd") expect(of(foldSteps(steps), name)).toEqual(of(steps, name));
    }),
    { seed: 1 },
  );
});

test.each([0, 2])("progress leaves out a total of %d that the count has passed", (total) => {
  let written = "";
  const progress = new Progress({ write: (text) => (written += text) });
  progress.count({ label: "writing", done: 3, total, rate: 1 }, Date.now() + 10_000);
  expect(written).toBe("writing: 3 objects, 1/s\n");
});
