import { put } from "../../migration/edit.js";
import { clone, equal, type Json } from "../../model/json.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import type { Converter } from "../object.js";
import { documentsIn, editDocuments, type Edited } from "../text.js";
import { describe, type Application } from "./build.js";
import { isOutdatedPatch } from "./outdated.js";
import { describePatch, textKey } from "./patches.js";
import { fits, textAt, TYPE_FIELDS, typeOf } from "./selector.js";
import { translate } from "./translate.js";
import { nameOf, type Workspace } from "./workspace.js";

/** The new text of the patches and kustomizations that have to change. */
export class PatchEdits {
  readonly texts = new Map<string, string>();
  /** How many patches and targets change in each. */
  readonly counts = new Map<string, number>();
  /** By kustomization: the patches that have to change, and can't. */
  readonly doubts = new Map<string, string>();
  /** By kustomization: the new values of its targets' fields, and of its inline patches. */
  private readonly settings = new Map<string, [Path, Json][]>();

  constructor(
    applications: readonly Application[],
    private readonly workspace: Workspace,
    private readonly converter: Converter,
  ) {
    for (const same of grouped(applications, ({ patch }) => textKey(patch))) this.editText(same);
    for (const same of grouped(applications, ({ patch }) => `${patch.kustomization} ${formatPath(patch.entry)}`))
      this.editTarget(same);
    for (const [file, settings] of this.settings) {
      const { text, unwritten } = editDocuments(workspace.text(file), nameOf(file), (config, _, i) => {
        const draft = { config: clone(config) };
        for (const [path, value] of i === 0 ? settings : []) put(draft, ["config", ...path], value);
        return { body: draft.config, moves: [] };
      });
      if (unwritten.length > 0) this.doubts.set(file, "it uses YAML that can't be edited in place");
      else this.record(file, text, settings.length);
    }
  }

  private editText(applications: Group): void {
    const { file, inline, kustomization } = applications[0].patch;
    const bodies = new Map(
      grouped(applications, ({ patch }) => patch.document).map((same) => [
        same[0].patch.document,
        this.translated(same),
      ]),
    );
    const changed = applications.filter(
      ({ patch }) => !equal(bodies.get(patch.document)?.body ?? patch.body, patch.body),
    );
    if (changed.length === 0) return;
    const whole = this.workspace.text(file);
    const old = inline ? (valueAt(documentsIn(whole, nameOf(file))[0]?.value, inline) as string) : whole;
    const { text, unwritten } = editDocuments(old, nameOf(file), (_value, _source, i) => bodies.get(i));
    if (unwritten.length > 0) this.doubt(applications, "uses YAML that can't be edited in place");
    else if (inline) this.set(kustomization, inline, text);
    else this.record(file, text, new Set(changed.map(({ patch }) => patch.document)).size);
  }

  private translated(applications: Group): Edited | undefined {
    const objects = applications.flatMap((application) => application.objects);
    for (const { patch, unseen } of applications) {
      const picksOne = patch.target === undefined || /^[a-z\d.-]+$/.test(textAt(patch.target, "name"));
      const isBlind =
        objects.length === 0
          ? unseen !== undefined || !applications.some(({ hitsOthers }) => hitsOthers)
          : unseen !== undefined && !picksOne;
      if (!isBlind || !isOutdatedPatch(patch.body, patch.target, this.converter)) continue;
      const why = unseen ? `may apply to objects that crdlift can't see: ${unseen}` : "applies to nothing";
      return this.doubt(applications, `is for the old release, and ${why}`);
    }
    if (objects.length === 0) return undefined;
    const names = [...new Set(objects.map(describe))].join(", ");
    const result = translate(applications[0].patch.body, objects, this.converter);
    return result ?? this.doubt(applications, `has no new form that gives the converted ${names}`);
  }

  private editTarget(applications: Group): void {
    const { target, entry, kustomization } = applications[0].patch;
    const types = applications.flatMap(({ objects }) =>
      objects.map((object) => typeOf(this.converter.retyped(object))),
    );
    for (const field of TYPE_FIELDS) {
      const missed = types.find((type) => !fits(target, field, type[field]));
      if (missed) this.set(kustomization, [...entry, "target", field], missed[field]);
    }
  }

  private set(kustomization: string, path: Path, value: Json): void {
    this.settings.set(kustomization, [...(this.settings.get(kustomization) ?? []), [path, value]]);
  }

  private record(file: string, text: string, count: number): void {
    this.texts.set(file, text);
    this.counts.set(file, count);
  }

  private doubt(applications: Group, reason: string): undefined {
    for (const { patch } of applications) this.doubts.set(patch.kustomization, `${describePatch(patch)} ${reason}`);
  }
}

type Group = [Application, ...Application[]];

function grouped(applications: readonly Application[], keyOf: (application: Application) => string | number): Group[] {
  const groups = new Map<string | number, Group>();
  for (const application of applications) {
    const group = groups.get(keyOf(application));
    if (group) group.push(application);
    else groups.set(keyOf(application), [application]);
  }
  return [...groups.values()];
}
