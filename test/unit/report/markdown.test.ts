import { expect, test } from "@jest/globals";
import { fleetReport } from "../../../hooks/src/fleet/plans.js";
import type { ClusterPlan } from "../../../hooks/src/model/report.js";
import { renderMarkdown } from "../../../hooks/src/report/markdown.js";

const cluster = (context: string, path?: string, objects = 1): ClusterPlan => ({
  context,
  status: path ? "refused" : "planned",
  steps: [{ action: "apply", crd: "widgets.example.com", description: "apply it" }],
  findings: Array.from({ length: path ? objects : 0 }, (_, i) => ({
    code: "object-invalid",
    severity: "error",
    crd: "widgets.example.com",
    object: `${context}/w${i}`,
    path,
    message: "é".repeat(200),
  })),
});
const many = (count: number, make: (i: number) => ClusterPlan) => Array.from({ length: count }, (_, i) => make(i));

test("clusters that fare alike share a section, and the rare ones come first", () => {
  const clusters = [
    ...many(5, (i) => cluster(`ok-${i}`)),
    ...many(3, (i) => cluster(`a-${i}`, "a")),
    cluster("b", "b"),
  ];
  const comment = renderMarkdown(fleetReport(clusters));
  expect(comment.match(/(?<=^### .*\n\n).*/gm)).toEqual(["b", "a-0, a-1, a-2", "ok-0, ok-1, ok-2, ok-3, ok-4"]);
  expect(comment).toMatch(/a-1\/w0 .*\(on a-1\)/);
});

test.each([
  ["many objects", many(300, (i) => cluster(`c-${i}`, "spec.size", 50))],
  ["many groups", many(500, (i) => cluster(`c-${i}`, `spec.f${i}`))],
])("with %s, the comment fits GitHub's limit, keeps its verdict and says what it leaves out", (_, clusters) => {
  const comment = renderMarkdown(fleetReport(clusters));
  expect(Buffer.byteLength(comment)).toBeLessThan(65_536 - 300);
  expect(comment).toMatch(new RegExp(`^\\*\\*Refused. ${clusters.length} clusters[^]*c-0/w0[^]*has them all`));
});

test.each([
  "/close",
  "# big",
  "- item",
  "1. item",
  "@all",
  "#12",
  "!12",
  ":tada:",
  "<b>",
  "[a](b)",
  "https://a.example",
])("a context named %s stays text", (name) =>
  expect(renderMarkdown(fleetReport([cluster(name)])).split("\n")).not.toContain(name),
);
