import { statSync } from "node:fs";
import { parseManifests } from "../../load/manifest.js";
import { splitDocuments } from "../../load/text.js";
import { InputError } from "../../model/input-error.js";
import { digest, equal, isObject, type Json, type JsonObject } from "../../model/json.js";
import { valueAt } from "../../model/path.js";
import type { Converter } from "../object.js";
import { documentsIn } from "../text.js";
import { DIRECTIVE, merged, operated } from "./apply.js";
import { kustomizationIn } from "./find.js";
import { describePatch, listAt, patchesIn, type Patch } from "./patches.js";
import { nameIn, selects, textAt, typeOf, type Name } from "./selector.js";
import { located, nameOf, type Workspace } from "./workspace.js";

export interface Resource {
  /** Whole if it is of a kind that is being converted. Of any other, only its type and metadata. */
  object: JsonObject;
  isOurs: boolean;
  file: string;
  names: Name[];
  /** Of another kind: the digests of the patches that it has had, which must stay the same. */
  patched: string[];
}

/** A patch at work in one build. */
export interface Application {
  patch: Patch;
  /** The objects of our kinds that it is applied to, as they are just before. */
  objects: JsonObject[];
  hitsOthers: boolean;
  /** Where objects come from that can't be looked at. */
  unseen?: string;
}

/** What `kustomize build` gives for one kustomization, as far as the kinds that are being converted go. */
export interface Build {
  file: string;
  resources: Resource[];
  /** Its own and its components'. */
  applications: Application[];
  configs: { file: string; config: Json }[];
  /** Every kustomization, patch and file of our kinds that it is made from. */
  files: Set<string>;
  unseen?: string;
  /** Why it can't be followed. */
  problems: string[];
}

/** Follows kustomize, in kustomize's order. It is needed because only a whole build says what a patch means. */
export class Builder {
  /** The kustomizations of which it isn't known which files are their patches, each with the cause. */
  readonly unread = new Map<string, string>();
  /** The files that hold objects of our kinds. */
  readonly manifestFiles = new Set<string>();
  private readonly builds = new Map<string, Build>();
  private readonly manifests = new Map<string, Resource[] | undefined>();

  constructor(
    private readonly workspace: Workspace,
    private readonly converter: Converter,
  ) {}

  build(file: string): Build {
    let build = this.builds.get(file);
    if (build === undefined) {
      build = { file, resources: [], applications: [], configs: [], files: new Set(), problems: [] };
      this.builds.set(file, build);
      this.add(file, build);
    }
    return build;
  }

  known(file: string): Build | undefined {
    return this.builds.get(file);
  }

  private add(file: string, build: Build): void {
    if (build.configs.some((other) => other.file === file)) return;
    build.files.add(file);
    try {
      const config = documentsIn(this.workspace.text(file), nameOf(file))[0]?.value ?? {};
      build.configs.push({ file, config });
      if (file === build.file && textAt(config, "kind") === "Component")
        build.unseen = "no kustomization here uses this component";
      for (const path of ["resources", "bases"].flatMap((field) => listAt(config, field)))
        this.include(textAt(path), file, build);
      for (const field of ["helmCharts", "helmChartInflationGenerator", "generators"])
        if (listAt(config, field).length > 0) build.unseen = `its ${field} are not run`;
      for (const path of listAt(config, "components").map((item) => textAt(item))) {
        const folder = located(path, file);
        const component = folder && kustomizationIn(folder);
        if (component) this.add(component, build);
        else build.problems.push(`its component ${path} is not in this repository, and may hold patches`);
      }
      const patch = (field: string): void =>
        patchesIn(config, field, file, this.workspace).forEach((one) => this.apply(one, build));
      for (const field of ["patchesStrategicMerge", "patches"]) patch(field);
      build.resources = build.resources.map((resource) => relabelled(resource, config));
      patch("patchesJson6902");
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      build.problems.push(error.message);
      this.unread.set(file, error.message);
    }
  }

  private include(path: string, kustomization: string, build: Build): void {
    const found = located(path, kustomization);
    const inner = found && statSync(found).isDirectory() ? kustomizationIn(found) : undefined;
    const base = inner ? this.build(inner) : undefined;
    const resources = base?.resources ?? (found ? this.resourcesIn(found) : undefined);
    build.unseen = resources ? (base?.unseen ?? build.unseen) : `${path} can't be read here`;
    build.resources = [...build.resources, ...(resources ?? [])];
    for (const file of base?.files ?? (found && this.manifestFiles.has(found) ? [found] : [])) build.files.add(file);
  }

  private resourcesIn(file: string): Resource[] | undefined {
    if (this.manifests.has(file)) return this.manifests.get(file);
    let resources: Resource[] | undefined;
    try {
      const values = splitDocuments(this.workspace.text(file), file).flatMap(parseManifests);
      resources = values.flatMap(({ value }) => {
        if (!isObject(value)) return [];
        const { apiVersion, kind, metadata } = value;
        const isOurs = this.converter.retyped(value) !== undefined;
        if (isOurs) this.manifestFiles.add(file);
        return {
          object: isOurs ? value : { apiVersion, kind, metadata },
          isOurs,
          file,
          names: [nameIn(value)],
          patched: [],
        };
      });
    } catch (error) {
      // If the file is among those to convert, its fault is reported there.
      if (!(error instanceof InputError)) throw error;
    }
    this.manifests.set(file, resources);
    return resources;
  }

  private apply(patch: Patch, build: Build): void {
    const { body, target } = patch;
    const application: Application = { patch, objects: [], hitsOthers: false, unseen: build.unseen };
    build.files.add(patch.file);
    build.applications.push(application);
    build.resources = build.resources.flatMap((resource): Resource[] => {
      const { object, names, isOurs } = resource;
      const isNamed = (): boolean =>
        equal(typeOf(body), typeOf(object)) && names.some((name) => equal(name, nameIn(body)));
      if (!(target ? selects(target, object, names[0] ?? nameIn(object)) : isNamed())) return [resource];
      if (isOurs) application.objects.push(object);
      else application.hitsOthers = true;
      if (textAt(body, DIRECTIVE) === "delete") return [];
      if (!isOurs) {
        const content = Array.isArray(body) ? body : { ...body, apiVersion: undefined, kind: undefined };
        return [{ ...resource, patched: [...resource.patched, digest(content)] }];
      }
      const result = Array.isArray(body) ? operated(object, body) : merged(object, body);
      if (result === undefined) build.problems.push(`${describePatch(patch)} does not apply to ${describe(object)}`);
      const name = patch.renames ? nameIn(body).name : "";
      return [withMetadata({ ...resource, object: result ?? object }, name ? { name } : {})];
    });
  }
}

export function describe(object: JsonObject): string {
  return `${textAt(object, "kind")} ${nameIn(object).name}`;
}

/** With the namespace, name, labels and annotations that a kustomization gives to all its objects. */
function relabelled(resource: Resource, config: Json): Resource {
  const joined = (field: string, ...more: (Json | undefined)[]): JsonObject => {
    const maps = [valueAt(resource.object, ["metadata", field]), ...more].filter(isObject);
    return more.some(isObject) ? { [field]: Object.assign({}, ...maps) as JsonObject } : {};
  };
  const namespace = textAt(config, "namespace");
  const pairs = listAt(config, "labels").map((item) => valueAt(item, ["pairs"]));
  return withMetadata(resource, {
    name: textAt(config, "namePrefix") + nameIn(resource.object).name + textAt(config, "nameSuffix"),
    ...(namespace && { namespace }),
    ...joined("labels", ...pairs, valueAt(config, ["commonLabels"])),
    ...joined("annotations", valueAt(config, ["commonAnnotations"])),
  });
}

function withMetadata(resource: Resource, changes: JsonObject): Resource {
  const { metadata } = resource.object;
  const object = { ...resource.object, metadata: { ...(isObject(metadata) && metadata), ...changes } };
  return { ...resource, object, names: [...resource.names, nameIn(object)] };
}
