/* eslint-disable @typescript-eslint/no-explicit-any -- tests read whatever the server stores */
import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, test } from "@jest/globals";
import pMap from "p-map";
import type { Cluster } from "../../hooks/src/cluster/cluster.js";
import { connect } from "../../hooks/src/cluster/connect.js";
import { ignoring } from "../../hooks/src/cluster/errors.js";
import { listAll } from "../../hooks/src/cluster/list.js";
import { crdPath, CRDS, pathOf } from "../../hooks/src/cluster/paths.js";
import type { Schema } from "../../hooks/src/model/crd.js";
import { parseJson, stringifyJson } from "../../hooks/src/model/json.js";
import type { MigrationStep } from "../../hooks/src/model/migration.js";
import { FEW_AT_ONCE } from "../../hooks/src/run/pool.js";
import { isShared, useApiServer } from "./api-server.js";
import { crdlift, exited, type CliOptions, type Outcome } from "./cli.js";
import { waitFor, type Lab } from "./lab.js";

export const text: Schema = { type: "string" };
export const integer: Schema = { type: "integer" };
export const object = (properties: Record<string, Schema>, more: Schema = {}): Schema => ({
  type: "object",
  properties,
  ...more,
});
export const listOf = (items: Schema, more: Schema = {}): Schema => ({ type: "array", items, ...more });

export interface Shape {
  spec?: Schema;
  status?: Schema;
  /** The last one is the storage version, unless `storage` says otherwise. */
  versions?: string[];
  storage?: string;
  plural?: string;
  metadata?: object;
  more?: object;
}

export interface Shipment extends CliOptions {
  steps?: MigrationStep[];
  /** Several migrations, each named for its place. */
  migrations?: MigrationStep[][];
  resources?: object[];
  flags?: string[];
  phase?: "pre" | "post";
  /** `main` by default; null for none. */
  release?: string | null;
  version?: string;
  command?: "plan" | "upgrade";
  /** The exit code to insist on: 0 by default, and null for any. */
  exits?: number | null;
}

/** A group and a namespace of a test's own, in a lab that it shares. */
export class Widgets {
  readonly namespace = `t${randomBytes(4).toString("hex")}`;
  readonly group = `${this.namespace}.example.com`;
  readonly name = `widgets.${this.group}`;

  constructor(
    readonly lab: Lab,
    readonly api: Cluster,
  ) {}

  crd({
    spec = object({ size: integer }),
    status,
    versions = ["v1"],
    storage,
    plural = "widgets",
    metadata,
    more,
  }: Shape = {}): any {
    const kind = plural[0]!.toUpperCase() + plural.slice(1, -1);
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${this.group}`, ...metadata },
      spec: {
        group: this.group,
        scope: "Namespaced",
        names: { plural, kind },
        versions: versions.map((name) => ({
          name,
          served: true,
          storage: name === (storage ?? versions.at(-1)),
          schema: { openAPIV3Schema: structuredClone(object(status ? { spec, status } : { spec })) },
          subresources: status && { status: {} },
        })),
        ...more,
      },
    };
  }

  manifest(name: string, spec: object, { version = "v1", kind = "Widget", metadata = {} } = {}): any {
    return {
      apiVersion: `${this.group}/${version}`,
      kind,
      metadata: { name, namespace: this.namespace, ...metadata },
      spec,
    };
  }

  /** Runs `crdlift upgrade` on these CRDs. */
  async ship(crds: object | object[], shipment: Shipment = {}): Promise<Outcome> {
    const { steps, resources, flags = [], phase, release = "main", version, command = "upgrade", exits = 0 } = shipment;
    const migrations = (steps ? [steps] : shipment.migrations)?.map((each, i) => ({
      apiVersion: "crdlift.dev/v1",
      kind: "Migration",
      metadata: { name: i === 0 ? "change" : `change-${i}` },
      spec: { crd: this.name, steps: each },
    }));
    const args = [
      command,
      `--crds=${await this.file([crds].flat())}`,
      `--namespace=${this.namespace}`,
      "--settle=0s",
      migrations && `--migrations=${await this.file(migrations)}`,
      resources && `--resources=${await this.file(resources)}`,
      release && `--release=${release}`,
      phase && `--phase=${phase}`,
      version && `--app-version=${version}`,
      ...flags,
    ];
    const outcome = await crdlift(
      this.lab,
      args.filter((arg) => typeof arg === "string"),
      shipment,
    );
    return exits === null ? outcome : exited(exits, outcome);
  }

  /** Any other command, for the release `main`. */
  async run(args: string[], exits: number | null = 0, options?: CliOptions): Promise<Outcome> {
    const [command = "", ...rest] = args;
    const flags = ["--release=main", `--namespace=${this.namespace}`];
    const outcome = await crdlift(this.lab, [command, ...flags, ...rest], options);
    return exits === null ? outcome : exited(exits, outcome);
  }

  async file(documents: object[]): Promise<string> {
    const path = join(this.lab.dir, `${crypto.randomUUID()}.yaml`);
    await writeFile(path, documents.map((document) => `---\n${stringifyJson(document)}\n`).join(""));
    return path;
  }

  /** As Helm or kubectl would, without crdlift. */
  async install(crd: any, manager = "helm"): Promise<void> {
    await this.api.apply(crdPath(crd.metadata.name), crd, { fieldManager: manager });
    for (const { name } of crd.spec.versions.filter((version: any) => version.served)) {
      await waitFor(crd.metadata.name, () =>
        this.api.get(this.path(undefined, name, crd.spec.names.plural)).catch(() => undefined),
      );
    }
    await this.api.sleep(300);
  }

  path(name?: string, version = "v1", plural = "widgets"): string {
    return `/apis/${this.group}/${version}/namespaces/${this.namespace}/${plural}${name ? `/${name}` : ""}`;
  }

  /** By server-side apply. */
  put(
    name: string,
    spec: object,
    { version = "v1", manager = "user", metadata = {}, force = true } = {},
  ): Promise<any> {
    const query = { fieldManager: manager, force, fieldValidation: "Strict" };
    return this.api.apply(this.path(name, version), this.manifest(name, spec, { version, metadata }), query);
  }

  async putMany(count: number, spec: (i: number) => object, version = "v1"): Promise<void> {
    const numbers = Array.from({ length: count }, (_, i) => i);
    await pMap(numbers, (i) => this.put(`w${String(i).padStart(4, "0")}`, spec(i), { version }), FEW_AT_ONCE);
  }

  patch(name: string, body: object, { version = "v1", manager = "editor" } = {}): Promise<any> {
    return this.api.mergePatch(this.path(name, version), body, { fieldManager: manager, fieldValidation: "Strict" });
  }

  get(name: string, version = "v1", plural = "widgets"): Promise<any> {
    return this.api.get(this.path(name, version, plural));
  }

  async remove(name: string, version = "v1"): Promise<void> {
    await this.api.request({ method: "DELETE", path: this.path(name, version) });
  }

  live(plural = "widgets"): Promise<any> {
    return this.api.get(crdPath(`${plural}.${this.group}`));
  }

  async served(): Promise<string[]> {
    return (await this.live()).spec.versions.flatMap(({ name, served }: any) => (served ? [name] : [])).sort();
  }

  /** The schema of `spec` in the storage version. */
  async schema(): Promise<any> {
    return (await this.live()).spec.versions.find(({ storage }: any) => storage).schema.openAPIV3Schema.properties.spec;
  }

  async fields(): Promise<string[]> {
    return Object.keys((await this.schema()).properties).sort();
  }

  /** The objects as etcd holds them. */
  async stored(): Promise<any[]> {
    return (await this.lab.etcdGet(`/registry/${this.group}/widgets/`)).map(({ value }) => parseJson(value));
  }

  async storedIn(): Promise<string[]> {
    return [...new Set((await this.stored()).map(({ apiVersion }) => apiVersion.split("/")[1]))].sort();
  }

  get leasesPath(): string {
    return `/apis/coordination.k8s.io/v1/namespaces/${this.namespace}/leases`;
  }

  async leases(): Promise<any[]> {
    return (await this.api.request<any>({ path: this.leasesPath })).items;
  }

  /** Saves waiting the 15 s in which a dead holder's lock expires. */
  async expireLock(): Promise<void> {
    const spec = { renewTime: "2020-01-01T00:00:00.000000Z" };
    for (const { metadata } of await this.leases())
      await this.api.mergePatch(`${this.leasesPath}/${metadata.name}`, { spec });
  }

  async secrets(): Promise<any[]> {
    return (await this.api.request<any>({ path: `/api/v1/namespaces/${this.namespace}/secrets` })).items;
  }
}

export interface WidgetLab {
  lab: Lab;
  fresh(): Promise<Widgets>;
  /** A test with widgets of its own, run beside the file's others: most of its time is spent waiting. */
  scenario(name: string, body: (w: Widgets) => Promise<void>): void;
}

export function useWidgets(apiServerArgs?: string[]): WidgetLab {
  const lab = useApiServer(apiServerArgs);
  const inUse = new Set<Widgets>();
  let api: Cluster;
  const fresh = async (): Promise<Widgets> => {
    const widgets = new Widgets(lab, api);
    inUse.add(widgets);
    await api.request({ method: "POST", path: "/api/v1/namespaces", body: { metadata: { name: widgets.namespace } } });
    return widgets;
  };
  const end = async (widgets: Widgets): Promise<void> => {
    inUse.delete(widgets);
    if (!process.env.CRDLIFT_LAB_KEEP) await deleteCrds(widgets);
  };
  const scenario: WidgetLab["scenario"] = (name, body) =>
    test.concurrent(name, async () => {
      const widgets = await fresh();
      await body(widgets).finally(() => end(widgets));
    });
  beforeAll(async () => void (api = await connect({ kubeconfig: lab.kubeconfig })));
  afterAll(async () => {
    // A server of the file's own has gone by now, with all that it held.
    if (isShared(lab)) await pMap(inUse, end, FEW_AT_ONCE);
    api.close();
  });
  return { lab, fresh, scenario };
}

/** Each CRD that stays makes the server slower at every write of another, as it builds its discovery anew. */
async function deleteCrds({ api, group }: Widgets): Promise<void> {
  const items = await listAll(api, pathOf(CRDS), { metadataOnly: true });
  for (const { metadata } of items.filter(({ metadata }: any) => metadata.name.endsWith(`.${group}`))) {
    const path = crdPath(metadata.name);
    // A test's own webhook may forbid it.
    await api.request({ method: "DELETE", path }).catch(ignoring());
    // An object's finalizer, or a webhook that has stopped, would hold the CRD for good.
    await api.mergePatch(path, { metadata: { finalizers: null } }).catch(ignoring());
  }
}

/** The managers that own a field, as `f:spec.f:size`. */
export function ownersOf(item: any, field: string): string[] {
  const owns = (entry: any): boolean =>
    field.split(".").reduce((node, key) => node?.[key], entry.fieldsV1) !== undefined;
  return item.metadata.managedFields
    .filter(owns)
    .map(({ manager }: any) => manager)
    .sort();
}
