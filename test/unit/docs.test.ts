import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import type { Command } from "commander";
import { parse } from "yaml";
import { buildProgram } from "../../hooks/src/cli/program.js";
import { ALLOWABLE_CHART_CODES } from "../../hooks/src/model/chart-codes.js";
import { ENGINE_CODES } from "../../hooks/src/model/codes.js";
import { judge } from "../../hooks/src/plan/objects/judge.js";
import { renderText } from "../../hooks/src/report/text.js";
import { separate } from "../../hooks/src/plugin/arguments.js";
import { Halt } from "../../hooks/src/run/context.js";
import { failureReport } from "../../hooks/src/run/outcome.js";
import { publishedBy, withInstallLines } from "../../scripts/src/install-lines.js";
import { repositoryRoot } from "../support/lab.js";

const read = (path: string) => readFileSync(join(repositoryRoot, path), "utf8");
const under = (folder: string, ending: string) =>
  readdirSync(join(repositoryRoot, folder), { recursive: true }).flatMap((file) =>
    file.endsWith(ending) ? [join(folder, file)] : [],
  );
const codesIn = (...folders: string[]) =>
  folders
    .flatMap((folder) => under(`hooks/src/${folder}`, ".ts"))
    .flatMap((file) => [...read(file).matchAll(/\bcode: "([a-z-]+)"/g)].map(([, code]) => code));
const pages = ["README.md", "CONTRIBUTING.md", "SECURITY.md", ...under("docs", ".md")];

test("every finding code is explained", () => {
  expect(codesIn("plan", "run", "report").filter((code) => !ENGINE_CODES.includes(code))).toEqual([]);
  const own = ENGINE_CODES.filter((code) => !ALLOWABLE_CHART_CODES.includes(code));
  expect(own.filter((code) => !read("docs/reference/findings.md").includes(`\`${code}\``))).toEqual([]);
  const manual = pages.map(read).join();
  expect(codesIn("").filter((code) => !new RegExp(`(\`|### )${code}\\b`).test(manual))).toEqual([]);
});

const prose = (page: string) => read(page).replace(/^ *```[^]*?^ *```/gm, "");
/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
const linksIn = (page: string) =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
const exists = (path: string) => existsSync(join(repositoryRoot, path));

const allPages = [...pages, "chart/README.md", "hooks/chart/README.md"];

test.each(allPages)("every link in %s leads somewhere", (page) => {
  const broken = linksIn(page).filter(
    ({ file, anchor }) => !exists(file) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksIn("README.md").map(({ file }) => file);
  expect(under("docs", ".md").filter((page) => !linked.includes(page))).toEqual([]);
});

test("every page that a message or a comment names exists", () => {
  const files = [
    ...under("hooks/src", ".ts"),
    ...under("scripts/src", ".ts"),
    ...under("hooks/chart", ".tpl"),
    ...under("examples", ".yaml"),
    ...under("schemas", ".json"),
  ];
  const named = files.flatMap((file) => read(file).match(/(?<![\w/])docs\/[\w/-]+\.md/g) ?? []);
  expect(named).not.toEqual([]);
  expect(named.filter((page) => !exists(page))).toEqual([]);
});

test("the walkthrough shows a refusal as crdlift prints it", () => {
  const schema = (size) => ({ type: "object", properties: { spec: { type: "object", properties: { size } } } });
  const findings = [
    ["team-a", "big", 500],
    ["team-b", "huge", 900],
  ].flatMap(([namespace, name, size]) => {
    const stored = { apiVersion: "example.com/v1", kind: "Widget", metadata: { namespace, name }, spec: { size } };
    const object = { content: stored, kept: stored, originOf: (path) => path };
    return judge(
      object,
      { old: schema({ type: "integer" }) },
      schema({ type: "integer", maximum: 100 }),
      false,
      () => false,
    ).findings;
  });
  const error = new Halt(
    "refused",
    findings.map((finding) => ({ ...finding, crd: "widgets.example.com" })),
  );
  expect(read("docs/walkthrough.md")).toContain(renderText(failureReport(error, [], [], "pre")));
});

/** Lines of shell and Make blocks, and inline code. */
const codeIn = (page: string) => [
  ...[...read(page).matchAll(/^ *```(?:sh|make)\n([^]*?)^ *```/gm)].flatMap(([, block]) =>
    block.replaceAll("\\\n", " ").split("\n"),
  ),
  ...(read(page).match(/(?<=^\$ ).*/gm) ?? []),
  ...[...prose(page).matchAll(/`([^`]+)`/g)].map(([, code]) => code),
];
const program = buildProgram();
const commandNamed = (name: string) => program.commands.find((command) => command.name() === name);
const hasFlag = (command: Command, flag: string) =>
  flag === "--help" || command.options.some(({ long, short }) => flag === long || flag === short);
const flagsAmong = (words: string[]) => words.flatMap((word) => /^\[?(--?[a-z][\w-]*)/.exec(word)?.[1] ?? []);

/** The commands and flags in a line that crdlift lacks. The plugin's other flags are Helm's. */
function unknownIn(line: string): string[] {
  return line
    .replace(/\s#.*/, "")
    .split(/&&|[|;>]/)
    .flatMap((part) => {
      const [first, ...words] = part.trim().split(/\s+/);
      if (first === "helm" && words[0] === "crdlift" && words[1]) {
        const isVerb = commandNamed("helm")!.registeredArguments[0].argChoices!.includes(words[1]);
        const own = flagsAmong(separate(words).own).filter((flag) => !hasFlag(commandNamed("upgrade")!, flag));
        return isVerb ? own : [words[1]];
      }
      if (first !== "crdlift" || !/^[a-z]/.test(words[0] ?? "")) return [];
      const command = commandNamed(words[0]);
      return command ? flagsAmong(words).filter((flag) => !hasFlag(command, flag)) : [words[0]];
    });
}

test("a command or a flag that crdlift lacks is noticed", () => {
  expect(unknownIn("cat x | crdlift inject --release a [--yes] -q > y && crdlift lift # --no")).toEqual([
    "--yes",
    "-q",
    "lift",
  ]);
  expect(unknownIn("helm crdlift upgrade a b --wait --crdlift-permit c; helm crdlift undo")).toEqual([
    "--permit",
    "undo",
  ]);
});

test.each(allPages)("every crdlift command and flag in %s exists", (page) => {
  expect(codeIn(page).flatMap((line) => unknownIn(line).map((word) => `${word}, in: ${line}`))).toEqual([]);
});

test.each(allPages)("every npm script and chart value in %s exists", (page) => {
  const { scripts } = JSON.parse(read("package.json"));
  for (const [, name] of read(page).matchAll(/npm run ([\w:]+)/g)) expect(scripts).toHaveProperty([name]);
  const values = parse(read("hooks/chart/values.yaml"));
  const keys = [...prose(page).matchAll(/[`']crdlift\.(?!dev\/|hooks)([a-z][\w.]*)/g)].map(([, key]) => key);
  for (const key of keys) expect(values).toHaveProperty(key);
});

test("one setting turns every install line from the checkout to the published address", () => {
  const manual = (repository?: string) =>
    pages.map((page) => withInstallLines(read(page), publishedBy({ version: "1.2.3", repository }))).join();
  expect(manual()).toContain("**Nothing is published yet**");
  const published = manual("github:Example/lift");
  expect(published).not.toMatch(/published yet/);
  for (const address of [
    "npm install --global crdlift@1.2.3",
    "oci://ghcr.io/example/charts/gpu-plugin-operator --version 1.2.3",
    "repository: oci://ghcr.io/example/charts\n",
    "https://github.com/Example/lift/releases/download/v1.2.3/helm-crdlift-1.2.3.tgz",
    "ghcr.io/example/crdlift:1.2.3",
  ])
    expect(published).toContain(address);
  expect(manual("git+https://github.com/Example/lift.git")).toBe(published);
  expect(() => manual("https://git.example.com/a/b")).toThrow("github:OWNER/NAME");
});

test("every command's help has an example", () => {
  for (const command of program.commands) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(/Examples?:\n +\S*(crdlift|helm) /);
  }
});
