import type { CrdTemplate } from "../helm/crd-templates.js";
import { freePath, libraryOf, moved, templatesOf, type Draft, type Log } from "../helm/draft.js";
import { tokenize } from "../helm/template.js";
import type { Finding } from "../model/finding.js";

const FOLDER = "crdlift/templates/";
const OPTIONAL_CRDS = "crdlift/optional-crds.txt";
/** The release Secret holds the top chart's files as well as what they render. */
const MOST_STORED = 256 * 1024;
/** The usual way to restart pods when another template's output changes. */
const INCLUDE_BY_PATH = /include \(print (\$?)\.Template\.BasePath "(\/[^"]+)" ?\)/g;

export interface Candidates {
  crdsIn(draft: Draft): CrdTemplate[];
  resourcesIn(draft: Draft): string[];
  /** The CRDs that have already left templates/, since they were plain files. */
  plain: string[];
}

/**
 * Moves, whole, each template that may render a CRD or one of its resources to crdlift/templates/. The library renders it
 * there, and sorts the result, so the chart is right for any values. Returns the names of the CRDs, where they are known.
 */
export function moveTemplates(drafts: readonly Draft[], candidates: Candidates, log: Log): string[] {
  const [top] = drafts as [Draft];
  const names = new Set([
    ...(top.files
      .get(OPTIONAL_CRDS)
      ?.toString()
      .match(/^[a-z\d.-]+/gm) ?? []),
    ...candidates.plain,
  ]);
  const why = "another template includes it by its path";
  for (const draft of drafts) {
    const crds = candidates.crdsIn(draft);
    for (const template of crds) {
      if (move(draft, template.path, "CRDs", log)) for (const { name } of template.crds) names.add(name);
      else log.findings.push(...crdNotMoved(draft, template, why));
    }
    for (const path of candidates.resourcesIn(draft).filter((one) => !crds.some(({ path }) => path === one))) {
      if (!move(draft, path, "custom resources", log)) log.findings.push(resourceNotMoved(draft.prefix + path, why));
    }
  }
  if (names.size > 0) {
    const head = "# The hook may keep Helm from deleting these CRDs, even where values turn them off.\n";
    top.files.set(OPTIONAL_CRDS, Buffer.from(`${head}${[...names].sort().join("\n")}\n`));
  }
  if (!libraryOf(top.chart)) storeInLibrary(top, log);
  return [...names];
}

function move(draft: Draft, from: string, what: string, log: Log): boolean {
  const name = from.slice("templates/".length);
  const to = freePath(draft, FOLDER + name);
  if (!redirect(draft, `/${name}`, to)) return false;
  const source = draft.files.get(from) ?? Buffer.alloc(0);
  draft.files.set(to, source);
  // Named templates have to stay in templates/, for the others to find.
  const definitions = tokenize(source.toString("utf8"))
    .flatMap(({ role, text }) => (role === "define" ? `${text}\n` : []))
    .join("");
  if (definitions === "") draft.files.delete(from);
  else draft.files.set(from, Buffer.from(definitions));
  moved(log, draft, `a template of ${what}`, from, to);
  return true;
}

/** Points the templates that include this one at its new place. False if one of them can't be. */
function redirect(draft: Draft, name: string, to: string): boolean {
  const mentions = (text: string): boolean => text.includes(".Template.BasePath") && text.includes(`${name}"`);
  const replace = (call: string, root: string, target: string): string =>
    target === name ? `tpl (${root}.Files.Get ${JSON.stringify(to)})` : call;
  const moved = [...draft.files]
    .filter(([path]) => path.startsWith(FOLDER))
    .map(([path, bytes]) => [path, bytes.toString("utf8")] as const);
  const edited = [...templatesOf(draft), ...moved]
    .filter(([, text]) => mentions(text))
    .map(([path, text]) => [path, text.replace(INCLUDE_BY_PATH, replace)] as const);
  if (edited.some(([, text]) => mentions(text.replaceAll(JSON.stringify(to), "")))) return false;
  for (const [path, text] of edited) draft.files.set(path, Buffer.from(text));
  return true;
}

function resourceNotMoved(file: string, why: string): Finding {
  return {
    code: "resource-not-moved",
    severity: "warning",
    message: `${file} keeps any custom resource that it renders: ${why}`,
    remedy:
      "It works while its kind and version are already served. Argo CD's server-side diff rejects a new field in it.",
  };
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
