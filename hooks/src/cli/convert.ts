import { Option, type Command } from "commander";
import { withReadyMade } from "../authoring/ready-made.js";
import { EMBEDDED } from "../convert/embedded.js";
import { badFile, convertAll, replaceFile } from "../convert/files.js";
import { Converter } from "../convert/object.js";
import type { ConvertedFile } from "../convert/text.js";
import { loadRelease } from "../load/release.js";
import { counted, hasError } from "../model/finding.js";
import { showValues } from "../model/hidden.js";
import { InputError } from "../model/input-error.js";
import type { Report } from "../model/report.js";
import { prepareRelease } from "../plan/prepare.js";
import { migrationsUnused } from "../plan/rules/migration-unused.js";
import { plain } from "../report/plain.js";
import { render } from "../report/render.js";
import { BAD_INPUT, defineCommand, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { sourcesOf, withValueFlags, type SourceOptions } from "./sources.js";

interface ConvertOptions extends CommonOptions, SourceOptions {
  write?: boolean;
  check?: boolean;
  toVersion?: string;
}

export function addConvert(program: Command): void {
  const description = "bring manifests to a release's shape and apiVersion, without a cluster";
  const example = "crdlift convert manifests/ --crds ./chart --write";
  withValueFlags(defineCommand(program, "convert <path...>", description, example))
    .requiredOption("--crds <path>", "the new release: a file, a folder or a chart; can be repeated", repeated(String))
    .option("--migrations <path>", "Migration files; a chart brings its own", repeated(String))
    .option("--to-version <version>", "the served API version to convert to (default: the storage version)")
    .addOption(new Option("--write", "edit the files in place").conflicts("check"))
    .option("--check", "write nothing, and exit with 1 if a file would change")
    .action(async (paths: string[], options: ConvertOptions) => {
      showValues();
      const prints = !options.write && !options.check && options.output !== "json";
      const work = convert(paths, options, prints);
      const report = await work.catch(() => undefined);
      if (report && prints) {
        // Standard output holds the manifests.
        process.stderr.write(render(report, options.output, options));
        process.exitCode = report.status === "refused" ? 1 : 0;
      } else await runCommand(options, () => work);
      if (report?.findings.some(({ code }) => code === "bad-input")) process.exitCode = BAD_INPUT;
    });
}

async function convert(paths: string[], options: ConvertOptions, prints: boolean): Promise<Report> {
  if (options.write && paths.includes("-")) throw new InputError("--write needs files, not standard input");
  const release = prepareRelease(loadRelease(await sourcesOf(options)));
  const converter = new Converter(release, options.toVersion);
  const { entries: files, findings: ofKustomizations } = await convertAll(paths, converter);
  const findings = [...migrationsUnused(release), ...ofKustomizations];
  const steps: Report["steps"] = [];
  for (const { file, convert } of files) {
    const converted = await convert();
    const { content, objects } = converted;
    findings.push(...converted.findings);
    if (prints) await print(converted, files.length > 1 ? file.name : undefined);
    if (content === undefined || objects === 0) continue;
    try {
      if (options.write) replaceFile(file.name, content.bytes());
      const text = options.write || options.check || prints ? undefined : content.text;
      steps.push({ action: "convert", object: file.name, description: `convert ${file.name}`, objects, text });
    } catch (error) {
      findings.push(badFile(error as InputError));
    }
  }
  const done = options.write ? "converted" : "to convert";
  const left = hasError(findings) ? " Files with an error are left as they are." : "";
  const embedded = findings.filter(({ code }) => code === EMBEDDED).length;
  const byHand = embedded > 0 ? ` ${counted(embedded, "embedded resource")} to edit by hand.` : "";
  const report: Report = {
    status: hasError(findings) || (options.check && embedded > 0) ? "refused" : statusOf(steps.length, options),
    steps,
    findings,
    summary: `${steps.length} of ${counted(files.length, "file")} ${done}.${byHand}${left}`,
  };
  return withReadyMade(report, { ...release, strangers: converter.strangers });
}

function statusOf(changedFiles: number, { write, check }: ConvertOptions): Report["status"] {
  if (changedFiles === 0) return "unchanged";
  if (check) return "refused";
  return write ? "done" : "planned";
}

/** One file comes out as it was saved. Several become one stream of UTF-8 documents, each under its name. */
async function print({ content }: ConvertedFile, name: string | undefined): Promise<void> {
  if (content === undefined) return;
  const output =
    name === undefined
      ? content.bytes()
      : `---\n# Source: ${plain(name)}\n${content.text.replace(/^---\n/, "").replace(/(?<!\n)$/, "\n")}`;
  await new Promise((resolve) => process.stdout.write(output, resolve));
}
