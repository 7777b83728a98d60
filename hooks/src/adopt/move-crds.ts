import { joinManifest } from "../helm/manifest.js";
import { looksLikeCrd, toCrd } from "../load/crd.js";
import { isManifestFile } from "../load/files.js";
import { MIB } from "../load/limits.js";
import { parseManifests } from "../load/manifest.js";
import { isPack, PACK_SUFFIX, readPack, writePack } from "../load/pack.js";
import { decode, splitDocuments, type SourceDocument } from "../load/text.js";
import type { Crd } from "../model/crd.js";
import { counted } from "../model/finding.js";
import { sha256 } from "../model/json.js";
import { freePath, isRendered, moved, templatesOf, type Draft, type Log } from "../helm/draft.js";

/** As text, they can be reviewed in Git. Above this, they and the hook's code come near the release Secret's limit. */
const MOST_TEXT = MIB;
/** The Secret holds the top chart's other files too, at about this share of the cost of a CRD, which it holds twice. */
const OTHER_FILES_SHARE = 0.7;
const READS_CRDS = /(\.Files\.(?:Get|Glob|GetBytes|Lines) +\(?(?:printf +)?["`])crds\//g;

type Found = { path: string; crds: Crd[]; wasTemplate: boolean };

/** Moves CRDs to crdlift/crds/, where no deployer writes them unchecked. Returns all that the hook will get, and those from templates/. */
export function moveCrds(drafts: readonly Draft[], log: Log): { all: Crd[]; plain: Crd[] } {
  const found = drafts.map((draft) => ({ draft, already: crdsInPlace(draft), files: moveFrom(draft, log) }));
  const sizes = found.flatMap(({ draft, files }) => files.map(({ path }) => draft.files.get(path)?.length ?? 0));
  const others = [...(drafts[0]?.files ?? [])].filter(([path]) => !path.startsWith("crdlift/crds/"));
  const sum = (numbers: number[]): number => numbers.reduce((total, size) => total + size, 0);
  const isLarge =
    sum(sizes) > MOST_TEXT / 8 &&
    sum(sizes) + OTHER_FILES_SHARE * sum(others.map(([, { length }]) => length)) > MOST_TEXT;
  for (const { draft, files } of found) {
    const readers = templatesOf(draft).filter(([, text]) => text.search(READS_CRDS) >= 0);
    for (const [path, text] of readers) {
      draft.files.set(path, Buffer.from(text.replace(READS_CRDS, "$1crdlift/crds/")));
      log.steps.push({ action: "edit", description: `point ${draft.prefix}${path} at crdlift/crds/` });
    }
    if (isLarge && files.length > 0) pack(draft, files, readers.length > 0, log);
  }
  return {
    all: found.flatMap(({ already, files }) => [...already, ...files.flatMap(({ crds }) => crds)]),
    plain: found.flatMap(({ files }) => files.flatMap(({ crds, wasTemplate }) => (wasTemplate ? crds : []))),
  };
}

function documentsOf({ chart, files }: Draft, path: string): SourceDocument[] {
  const [file, bytes = Buffer.alloc(0)] = [`${chart.origin}/${path}`, files.get(path)];
  return isPack(path, bytes) ? readPack(bytes, file).documents : splitDocuments(decode(bytes, file), file);
}

function crdsIn(document: SourceDocument): Crd[] {
  return parseManifests(document).flatMap((manifest) => (looksLikeCrd(manifest.value) ? toCrd(manifest, {}) : []));
}

function manifestsUnder({ files }: Draft, folder: string): string[] {
  return [...files.keys()].filter((path) => path.startsWith(folder) && isManifestFile(path));
}

function crdsInPlace(draft: Draft): Crd[] {
  return manifestsUnder(draft, "crdlift/crds/").flatMap((path) => documentsOf(draft, path).flatMap(crdsIn));
}

function moveFrom(draft: Draft, log: Log): Found[] {
  const plain = templatesOf(draft).filter(
    ([path, text]) =>
      isRendered(path) &&
      isManifestFile(path) &&
      !text.includes("{{") &&
      /^kind: *["']?CustomResourceDefinition/m.test(text),
  );
  return [...manifestsUnder(draft, "crds/"), ...plain.map(([path]) => path)].flatMap((from): Found[] => {
    const documents = documentsOf(draft, from).map((document) => ({ ...document, crds: crdsIn(document) }));
    const [ours, others] = [
      documents.filter(({ crds }) => crds.length > 0),
      documents.filter(({ crds }) => crds.length === 0),
    ];
    if (ours.length === 0) return [];
    const path = freePath(draft, `crdlift/crds/${from.replace(/^crds\//, "")}`);
    // Helm installs whatever is in crds/, so other kinds stay there.
    draft.files.set(path, others.length === 0 ? (draft.files.get(from) ?? joined(ours)) : joined(ours));
    if (others.length === 0) draft.files.delete(from);
    else draft.files.set(from, joined(others));
    const crds = ours.flatMap((document) => document.crds);
    moved(log, draft, counted(crds.length, "CRD"), from, path);
    return [{ path, crds, wasTemplate: from.startsWith("templates/") }];
  });
}

function joined(documents: SourceDocument[]): Buffer {
  return Buffer.from(joinManifest(documents));
}

/** A pack stands for its sources, so those that a template reads can stay, and are not sent to the hook. */
function pack(draft: Draft, files: Found[], keepSources: boolean, log: Log): void {
  const sources = (keepSources ? files : []).map(({ path }) => ({
    path: `../${path.slice("crdlift/crds/".length)}`,
    sha256: sha256(draft.files.get(path) ?? ""),
  }));
  if (!keepSources) for (const { path } of files) draft.files.delete(path);
  // Beside its sources, a template's `*` would match it too.
  const path = freePath(draft, `crdlift/crds/${keepSources ? "packed/" : ""}crds${PACK_SUFFIX}`);
  const crds = files.flatMap((file) => file.crds);
  draft.files.set(path, Buffer.from(writePack(crds, sources)));
  log.steps.push({
    action: "pack",
    description: `pack them into ${draft.prefix}${path}, to fit Helm's release Secret`,
  });
}
