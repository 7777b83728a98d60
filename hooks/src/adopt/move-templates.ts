import type { CrdTemplate } from "../helm/crd-templates.js";
import { freePath, libraryOf, moved, type Draft, type Log } from "../helm/draft.js";
import { silenced, tokenize } from "../helm/template.js";
import type { Finding } from "../model/finding.js";
import { redirect } from "./move-resources.js";

const FOLDER = "crdlift/templates/";
const OPTIONAL_CRDS = "crdlift/optional-crds.txt";
/** The release Secret holds the top chart's files as well as what they render. */
const MOST_STORED = 256 * 1024;

/**
 * Moves, unedited, each template that may render a CRD to crdlift/templates/. The library renders it there, and takes
 * the CRDs out of the result, so the chart is right for any values. Returns the names of the CRDs, where they are known.
 */
export function moveTemplates(
  drafts: readonly Draft[],
  templatesIn: (draft: Draft) => CrdTemplate[],
  log: Log,
): string[] {
  const [top] = drafts as [Draft];
  const library = libraryOf(top.chart);
  const isTooOld = library && !library.files.some(({ path }) => path === "templates/_render.tpl");
  const names = new Set(
    top.files
      .get(OPTIONAL_CRDS)
      ?.toString()
      .match(/^[a-z\d.-]+/gm),
  );
  for (const draft of drafts) {
    for (const template of templatesIn(draft)) {
      const hasMoved = isTooOld ? false : move(draft, template.path, log);
      const why = isTooOld ? "the chart's copy of crdlift is too old" : "another template includes it by its path";
      if (hasMoved) for (const { name } of template.crds) names.add(name);
      else log.findings.push(...crdNotMoved(draft, template, why));
    }
  }
  if (names.size > 0) {
    const head = "# The hook may keep Helm from deleting these CRDs, even where values turn them off.\n";
    top.files.set(OPTIONAL_CRDS, Buffer.from(`${head}${[...names].sort().join("\n")}\n`));
  }
  if (!library) storeInLibrary(top, log);
  return [...names];
}

function move(draft: Draft, from: string, log: Log): boolean {
  const name = from.slice("templates/".length);
  const to = freePath(draft, FOLDER + name);
  if (!redirect(draft, `/${name}`, to)) return false;
  const source = draft.files.get(from) ?? Buffer.alloc(0);
  draft.files.set(to, source);
  // Named templates have to stay in templates/, for the others to find.
  const definitions = silenced(tokenize(source.toString("utf8")), ["define"]);
  if (definitions === "") draft.files.delete(from);
  else draft.files.set(from, Buffer.from(definitions));
  moved(log, draft, "a template of CRDs", from, to);
  return true;
}

function storeInLibrary({ files }: Draft, log: Log): void {
  const isRead = (path: string): boolean => [...files.values()].some((bytes) => bytes.includes(JSON.stringify(path)));
  const templates = [...files].filter(([path]) => path.startsWith(FOLDER));
  if (templates.reduce((sum, [, bytes]) => sum + bytes.length, 0) <= MOST_STORED) return;
  for (const [path, bytes] of templates.filter(([path]) => !isRead(path))) {
    files.delete(path);
    files.set(`charts/crdlift/parent/${path}`, bytes);
  }
  log.steps.push({
    action: "pack",
    description: `keep ${FOLDER} under charts/crdlift/parent/, to fit Helm's release Secret`,
  });
}

export function crdNotMoved(
  { prefix }: Pick<Draft, "prefix">,
  { path, crds }: { path: string; crds: { name: string }[] },
  why: string,
): Finding[] {
  return (crds.length > 0 ? crds : [undefined]).map((crd) => ({
    code: "crd-not-moved",
    severity: "error",
    crd: crd?.name,
    message: `${prefix}${path} can't move, so Helm would go on applying its CRD, unchecked: ${why}`,
    remedy: "Use the Helm plugin, or give --allow crd-not-moved.",
  }));
}
