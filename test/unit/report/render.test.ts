import { execFileSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { pathOf } from "../../../hooks/src/cluster/paths.js";
import { shellWord } from "../../../hooks/src/model/finding.js";
import { Progress } from "../../../hooks/src/report/progress.js";
import { render } from "../../../hooks/src/report/render.js";

const report = (text: string) => ({
  status: "refused",
  summary: text,
  steps: [{ action: "apply", crd: text, description: text }],
  findings: [
    { code: "object-invalid", severity: "error", crd: text, object: text, path: text, message: text, remedy: text },
  ],
});

test.each(["text", "markdown"])("no control character reaches a terminal, as %s", (output) => {
  expect(render(report("a\u001b[2J\u0007\r\u009b\u202eb"), output).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("JSON holds users' text exactly, with no raw control character", () => {
  const text = "a\u001b[2J\u009b\u202e\n";
  const json = render(report(text), "json");
  expect(JSON.parse(json).findings[0].message).toBe(text);
  expect(json.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("a value can't start a line of its own", () => {
  const { findings, ...rest } = report("a\n✗ forged");
  expect(render({ ...rest, findings: [{ ...findings[0], remedy: undefined }] }, "text")).not.toMatch(/^✗ forged/m);
});

test("no markup, link or mention survives in Markdown", () => {
  const markdown = render(report("<img src=x> [a](b) | `c` @someone https://example.com\n# d"), "markdown");
  expect(markdown).not.toMatch(/<img|[^\\]\[a|[^\\]`|@someone|https:\/\/|^# d/m);
  expect(
    markdown
      .split("\n")
      .find((line) => line.includes("object-invalid"))
      ?.split(/(?<!\\)\|/),
  ).toHaveLength(9);
});

test.each(["plain", "two words", "it's", "$(echo x); `y` *", "", "a\nb"])("%j is one word to a shell", (word) => {
  expect(execFileSync("sh", ["-c", `printf '[%s]' ${shellWord(word)}`]).toString()).toBe(`[${word}]`);
});

test("a name is one segment of a URL", () => {
  const resource = { group: "g", version: "v1", plural: "things" };
  expect(pathOf(resource, { name: "a/../b?c#d" })).toBe("/apis/g/v1/things/a%2F..%2Fb%3Fc%23d");
  expect(() => pathOf(resource, { name: ".." })).toThrow("not a Kubernetes name");
});

test("progress is a line every few seconds in a log, and a bar on a terminal", () => {
  const shown = (isTTY: boolean) => {
    const written = [];
    const progress = new Progress({ isTTY, columns: 120, write: (text) => written.push(text) });
    const start = Date.now();
    for (const second of [1, 6, 7])
      progress.count({ label: "writing w", done: 100 * second, total: 12_000, rate: 100 }, start + second * 1_000);
    return written;
  };
  expect(shown(false)).toEqual(["writing w: 600 of 12000 objects, 100/s, 1m54s left\n"]);
  expect(shown(true)).toEqual(Array(3).fill(expect.stringMatching(/^\r\[#*-+\] \d+ of 12000/)));
});
