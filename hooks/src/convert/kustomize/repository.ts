import { dirname } from "node:path";
import { differences } from "../../authoring/differences.js";
import { hasError, type Finding } from "../../model/finding.js";
import { equal } from "../../model/json.js";
import { formatPath } from "../../model/path.js";
import type { Converter } from "../object.js";
import type { SavedText } from "../saved-text.js";
import { convertText, type ConvertedFile } from "../text.js";
import { withoutNulls } from "./apply.js";
import { Builder, describe, type Build, type Resource } from "./build.js";
import { PatchEdits } from "./edits.js";
import { findKustomizations, isWithin } from "./find.js";
import { referencesOf, type References } from "./references.js";
import { textAt } from "./selector.js";
import { nameOf, Workspace } from "./workspace.js";

const CODE = "kustomization-not-converted";
const BY_HAND =
  "Correct that, or edit its bases and patches by hand. To see the goal: kubectl kustomize DIR | crdlift convert - --crds PATH";

/**
 * Converts the kustomizations that some paths are part of. It rewrites bases, patches and targets, builds every
 * kustomization again, and keeps the result only where each builds to its converted objects.
 */
export class Repository {
  /** By real path: the files that are not to be converted one by one. */
  readonly files = new Map<string, ConvertedFile>();
  readonly findings: Finding[] = [];
  private readonly workspace = new Workspace();
  private readonly builder: Builder;
  /** The new text of each file that has to change, wherever it is, and the files with an error. */
  private readonly texts = new Map<string, string>();
  private readonly faulty = new Set<string>();

  /** `paths` are real ones. `isGiven` says whether a file is among them. */
  constructor(
    paths: readonly string[],
    private readonly isGiven: (file: string) => boolean,
    private readonly converter: Converter,
  ) {
    this.builder = new Builder(this.workspace, converter);
    const builds = this.buildsFrom(findKustomizations(paths));
    const edits = new PatchEdits(
      builds.flatMap(({ applications }) => applications),
      this.workspace,
      converter,
    );
    const references = new Map(builds.map((build) => [build, referencesOf(build, this.workspace, converter)]));
    const used = [...references].flatMap(([build, its]) => [...build.files, ...its.files]);
    for (const file of new Set(used)) this.take(file, edits);
    const rebuilder = new Builder(new Workspace(new Map([...this.texts].filter(([file]) => isGiven(file)))), converter);
    const included = new Set(builds.flatMap(({ file, files }) => [...files].filter((other) => other !== file)));
    const overlaysFirst = [...references].sort(
      ([a], [b]) => Number(included.has(a.file)) - Number(included.has(b.file)),
    );
    const failed = new Map<Build, string>();
    for (const [build, its] of overlaysFirst) {
      const found = this.judged(build, included.has(build.file) || its.writesFields);
      const hasFault = hasError(found) || [...build.files].some((file) => this.faulty.has(file));
      const reason = hasFault ? "one of its objects can't be converted" : this.doubtAbout(build, its, edits, rebuilder);
      if (reason) failed.set(build, reason);
    }
    this.withhold(builds, failed);
  }

  /** A file that was converted by itself stays as it is if it may be a patch of a kustomization that could not be read. */
  checked(file: string, converted: ConvertedFile): ConvertedFile {
    const unread = [...this.builder.unread].find(([kustomization]) => isWithin(file, dirname(kustomization)));
    if (unread === undefined || converted.objects === 0) return converted;
    const message = `is left as it is, since it may be a patch: ${unread[1]}`;
    return {
      objects: 0,
      findings: [{ code: CODE, severity: "error", object: nameOf(file), message, remedy: BY_HAND }],
    };
  }

  /** Those that have a given file in them, with their bases. A component counts only in the builds that use it. */
  private buildsFrom(kustomizations: string[]): Build[] {
    const all = kustomizations.map((file) => this.builder.build(file));
    const concerned = all.filter(({ files }) => [...files].some(this.isGiven));
    const bases = concerned.flatMap(({ files }) => [...files].flatMap((file) => this.builder.known(file) ?? []));
    const isUsed = ({ file, configs }: Build): boolean =>
      textAt(configs[0]?.config, "kind") === "Component" &&
      all.some((other) => other.file !== file && other.files.has(file));
    return [...new Set([...concerned, ...bases])].filter((build) => !isUsed(build));
  }

  private take(file: string, edits: PatchEdits): void {
    let saved: SavedText;
    try {
      saved = this.workspace.saved(file);
    } catch {
      // Its build has a problem that says so.
      return;
    }
    const { text, objects, findings } = this.builder.manifestFiles.has(file)
      ? convertText(saved.text, nameOf(file), this.converter, "part")
      : { text: edits.texts.get(file) ?? saved.text, objects: edits.counts.get(file) ?? 0, findings: [] };
    if (hasError(findings) && this.isGiven(file)) this.faulty.add(file);
    else if (text !== saved.text) this.texts.set(file, text);
    const content = { text, bytes: (): Buffer => saved.encode(text) };
    if (this.isGiven(file))
      this.files.set(file, hasError(findings) ? { objects: 0, findings } : { content, objects, findings });
  }

  /** Only a whole build can be held against the schema. A base may leave required fields to its overlays. */
  private judged({ file, resources }: Build, isPartial: boolean): Finding[] {
    const found = resources
      .filter((resource) => resource.isOurs && this.isGiven(resource.file) && !this.faulty.has(resource.file))
      .flatMap(({ object }) =>
        (this.converter.convert(object)?.findings ?? []).flatMap((finding): Finding[] => {
          const placed = { ...finding, object: `${nameOf(file)} (${describe(object)})` };
          if (finding.code === "migration-ambiguous") return [];
          if (!isPartial || finding.code !== "object-invalid") return [placed];
          const isSaid = this.findings.some(
            ({ path, message }) => path === finding.path && message === finding.message,
          );
          return finding.message === "is required" || isSaid
            ? []
            : [{ ...placed, severity: "warning", remedy: undefined }];
        }),
      );
    this.findings.push(...found);
    return found;
  }

  private doubtAbout(build: Build, references: References, edits: PatchEdits, rebuilder: Builder): string | undefined {
    const changing = [...build.files].filter((file) => this.texts.has(file));
    const isInvolved =
      build.resources.some(({ isOurs, file }) => isOurs && this.isGiven(file)) || this.isGiven(build.file);
    const [ofPatch] = build.configs.flatMap(({ file }) => edits.doubts.get(file) ?? []);
    if (!changing.some(this.isGiven)) return isInvolved ? ofPatch : undefined;
    const doubt = build.problems[0] ?? ofPatch ?? references.doubts[0];
    if (doubt) return doubt;
    const again = rebuilder.build(build.file);
    const mismatch = again.problems[0] ?? this.mismatch(build.resources, again.resources) ?? orphaned(build, again);
    const outside = changing.filter((file) => !this.isGiven(file)).map(nameOf);
    if (mismatch && outside.length > 0)
      return `${outside.join(", ")} must change with it, and is not among the paths given`;
    return mismatch && `it would not build to the converted objects: ${mismatch}`;
  }

  private mismatch(before: Resource[], after: Resource[]): string | undefined {
    for (const [i, { object, isOurs, file, patched }] of before.entries()) {
      const now = after.length === before.length ? after[i] : undefined;
      if (!now || !equal(patched, now.patched)) return `${describe(object)} would be patched otherwise`;
      const wanted = isOurs && this.isGiven(file) ? this.converter.convert(object, "part")?.after : object;
      const [path] = differences(withoutNulls(wanted), withoutNulls(now.object));
      if (path) return `${describe(object)} would differ at ${formatPath(path)}`;
    }
    return after.length > before.length ? "a patch would no longer delete its object" : undefined;
  }

  /** A file that one kustomization needs as it is can't change for another, and then that one can't change either. */
  private withhold(builds: Build[], failed: Map<Build, string>): void {
    const held = new Set<string>();
    for (const [build, reason] of failed) {
      const message = `nothing is written for this kustomization: ${reason}`;
      this.findings.push({ code: CODE, severity: "error", object: nameOf(build.file), message, remedy: BY_HAND });
      for (const file of build.files) {
        if (!this.isGiven(file) || !this.texts.has(file) || held.has(file)) continue;
        held.add(file);
        this.files.set(file, { objects: 0, findings: this.files.get(file)?.findings ?? [] });
        for (const other of builds.filter((one) => one.files.has(file) && !failed.has(one)))
          failed.set(other, `it shares ${nameOf(file)} with ${nameOf(build.file)}`);
      }
    }
  }
}

/** Kustomize fails on a patch with no target whose object it can't find. */
function orphaned(before: Build, after: Build): string | undefined {
  const isLost = before.applications.some(({ objects }, i) => objects.length !== after.applications[i]?.objects.length);
  return isLost ? "a patch would apply to other objects" : undefined;
}
