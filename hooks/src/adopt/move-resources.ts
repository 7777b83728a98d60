import type { CrdName } from "../helm/crd-templates.js";
import { freePath, isRendered, moved, templatesOf, type Draft, type Log } from "../helm/draft.js";
import {
  documentsIn,
  prints,
  silenced,
  sourceOf,
  typesOf,
  type Definitions,
  type ObjectType,
  type Token,
} from "../helm/template.js";
import { isManifestFile } from "../load/files.js";

/** One YAML document of a template. */
interface Document {
  tokens: Token[];
  types: ObjectType[];
  moves: boolean;
}

/** The usual way to restart pods when another template's output changes. */
const INCLUDE_BY_PATH = /include \(print (\$?)\.Template\.BasePath "(\/[^"]+)" ?\)/g;

/** Moves the templates of the chart's own kinds to crdlift/resources/, which Helm and Argo CD don't look at. */
export function moveResources(draft: Draft, crds: readonly CrdName[], definitions: Definitions, log: Log): void {
  const isOwn = ({ group, kind }: ObjectType): boolean =>
    (group ?? kind) !== undefined &&
    crds.some((crd) => crd.group === (group ?? crd.group) && crd.kind === (kind ?? crd.kind));

  for (const [from] of templatesOf(draft).filter(([path]) => isRendered(path))) {
    // Moving an earlier template may have edited this one.
    const source = templatesOf(draft).find(([path]) => path === from)?.[1] ?? "";
    const documents = documentsIn(source).map((tokens): Document => {
      const types = typesOf(tokens, definitions);
      return { tokens, types, moves: types.length > 0 && types.every((type) => isOwn(type) && !type.isHook) };
    });
    const stuck = documents.flatMap(({ types, moves }) => (moves ? [] : types.filter(isOwn)));
    if (stuck.length > 0) {
      const why = stuck.some(({ isHook }) => isHook) ? "it is a hook" : "the same document may render another kind";
      leftBehind(log, draft.prefix + from, stuck, why);
    }
    if (documents.some(({ moves }) => moves)) moveDocuments(draft, from, documents, log);
  }
}

function moveDocuments(draft: Draft, from: string, documents: Document[], log: Log): void {
  const going = documents.flatMap(({ types, moves }) => (moves ? types : []));
  const isWhole = documents.every(({ tokens, moves }) => moves || !prints(tokens));
  const name = from.slice("templates".length);
  const to = freePath(draft, `crdlift/resources${name}${isManifestFile(name) ? "" : ".yaml"}`);
  if (!redirect(draft, name, isWhole ? to : undefined)) {
    return leftBehind(log, draft.prefix + from, going, "another template includes it by its path");
  }
  // Named templates have to stay in templates/, for the others to find.
  const carried = documents.map(({ tokens, moves }) =>
    moves || isWhole ? sourceOf(tokens.filter(isNotDefine)) : `---\n${silenced(tokens, ["control"])}`,
  );
  const left = documents.map(({ tokens, moves }) => {
    if (isWhole) return silenced(tokens, ["define"]);
    return moves ? `---\n${silenced(tokens, ["control", "define"])}` : sourceOf(tokens);
  });
  draft.files.set(to, Buffer.from(carried.join("")));
  if (left.join("") === "") draft.files.delete(from);
  else draft.files.set(from, Buffer.from(left.join("")));
  moved(log, draft, kindsOf(going), from, to);
}

const isNotDefine = ({ role }: Token): boolean => role !== "define";

function kindsOf(types: ObjectType[]): string {
  return [...new Set(types.map(({ kind, group }) => kind ?? `a kind of ${group}`))].join(", ");
}

/** Points the templates that include this one at its new place. False if one of them can't be. */
export function redirect(draft: Draft, name: string, to: string | undefined): boolean {
  const mentions = (text: string): boolean => text.includes(".Template.BasePath") && text.includes(`${name}"`);
  const edited = templatesOf(draft)
    .filter(([, text]) => mentions(text))
    .map(([path, text]) => {
      const replace = (call: string, root: string, target: string): string =>
        to && target === name ? `tpl (${root}.Files.Get ${JSON.stringify(to)})` : call;
      return [path, text.replace(INCLUDE_BY_PATH, replace)] as const;
    });
  if (edited.some(([, text]) => mentions(text.replaceAll(JSON.stringify(to ?? ""), "")))) return false;
  for (const [path, text] of edited) draft.files.set(path, Buffer.from(text));
  return true;
}

function leftBehind(log: Log, file: string, types: ObjectType[], why: string): void {
  log.findings.push({
    code: "resource-not-moved",
    severity: "warning",
    message: `${file} keeps its ${kindsOf(types)}: ${why}`,
    remedy:
      "It works while its kind and version are already served. Argo CD's server-side diff rejects a new field in it.",
  });
}
