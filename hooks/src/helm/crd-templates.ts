/**
 * Finds the templates that may render a kind under some values, which no single rendering can show. It errs towards
 * "may": what such a template renders is sorted by kind afterwards, so one too many costs nothing.
 */
import { splitDocuments } from "../load/text.js";
import { isRendered, templatesOf, type Draft } from "./draft.js";
import type { CrdName } from "./partition.js";
import { definitionsIn, type Definitions } from "./template.js";

export interface CrdTemplate {
  path: string;
  /** Those whose names can be read without values. */
  crds: CrdName[];
}

const CRD_KIND = /\bkind["']?\s*:?\s*["']?CustomResourceDefinition\b/;
const holdsCrd = (text: string): boolean => CRD_KIND.test(text) && text.includes("apiextensions.k8s.io");

/** Helm lets a parent's definition win over a subchart's. */
export function definitionsOf(drafts: readonly Draft[]): Definitions {
  return new Map(
    drafts
      .toReversed()
      .flatMap(templatesOf)
      .flatMap(([, text]) => definitionsIn(text)),
  );
}

/** `known` are the paths of templates that Helm has been seen to render a CRD from. */
export function crdTemplatesIn(draft: Draft, definitions: Definitions, known: readonly string[] = []): CrdTemplate[] {
  const crdFiles = [...draft.files]
    .filter(([path, bytes]) => !path.startsWith("templates/") && bytes.includes("CustomResourceDefinition"))
    .map(([path, bytes]) => ({ path, text: bytes.toString("utf8") }))
    .filter(({ path, text }) => holdsCrd(text) && !/\.md$|^values\./i.test(path));

  return templatesOf(draft).flatMap(([path, source]) => {
    if (!isRendered(path)) return [];
    const texts = withIncluded(source, definitions);
    // A document whose kind is written out can hold a file only as data.
    const isOpaque = splitDocuments(source, path).some(({ text }) => !/^kind: *["']?\w/m.test(text));
    const holding = [...texts.filter(holdsCrd), ...(isOpaque ? filesRead(texts.join("\n"), crdFiles, draft) : [])];
    return holding.length > 0 || known.includes(path) ? [{ path, crds: holding.flatMap(crdsNamedIn) }] : [];
  });
}

/** The paths of those that name one of these kinds or their groups, or a Migration. */
export function resourceTemplatesIn(draft: Draft, definitions: Definitions, kinds: readonly CrdName[]): string[] {
  const namesOne = (text: string): boolean =>
    [...text.matchAll(/\b(?:kind|apiVersion)["']?: *["']?([\w.-]+)/g)].some(
      ([, word]) => word === "crdlift.dev" || kinds.some(({ group, kind }) => word === kind || word === group),
    );
  const templates = templatesOf(draft).filter(([path]) => isRendered(path));
  return templates.filter(([, source]) => withIncluded(source, definitions).some(namesOne)).map(([path]) => path);
}

function withIncluded(source: string, definitions: Definitions): string[] {
  const texts = new Set([source]);
  for (const text of texts) {
    for (const [, name = ""] of text.matchAll(/\b(?:include|template) +"([^"]+)"/g))
      texts.add(definitions.get(name) ?? "");
  }
  return [...texts];
}

/** Those that a path in the template leads to. If none of its paths leads anywhere, it works them out, and may read any. */
function filesRead(template: string, crdFiles: { path: string; text: string }[], { files }: Draft): string[] {
  if (!/\.Files\b/.test(template)) return [];
  const prefixes = [...template.matchAll(/["`]([\w./-]*[/.][\w./-]*)[^"`\n]*["`]/g)]
    .map(([, prefix = ""]) => prefix)
    .filter((prefix) => [...files.keys()].some((path) => path.startsWith(prefix)));
  const isRead = (path: string): boolean => prefixes.length === 0 || prefixes.some((prefix) => path.startsWith(prefix));
  return crdFiles.filter(({ path }) => isRead(path)).map(({ text }) => text);
}

/** From YAML, JSON or a template of either, without parsing it. */
function crdsNamedIn(template: string): CrdName[] {
  const items = splitDocuments(template, "").flatMap(({ text }) =>
    text.split(/^ *- (?=apiVersion: *["']?apiextensions)/m),
  );
  return items.flatMap((document) => {
    const valueOf = (key: string, within: string): string | undefined =>
      new RegExp(`(?:^ +|[{,] *)"?${key}"?: *["']?([\\w.-]+)["']? *(?:[,}#\\r]|$)`, "m").exec(within)?.[1];
    const names = document.slice(Math.max(0, document.search(/(?:^ +|[{,] *)"?names"?:/m)));
    const [group, plural, kind] = [valueOf("group", document), valueOf("plural", names), valueOf("kind", names)];
    return CRD_KIND.test(document) && group && plural && kind ? [{ name: `${plural}.${group}`, group, kind }] : [];
  });
}
