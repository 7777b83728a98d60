import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { crdPath } from "../../../hooks/src/cluster/paths.js";
import type { RunningLab } from "../lab/lab.js";
import { storedUnder } from "../lab/etcd.js";

const GROUP = "bench.example.com";
/** What metadata and managedFields add to an object. */
const OVERHEAD_BYTES = 500;

/** A CRD with two versions and many objects. Storage goes back and forth, so every migration has the same work. */
export class Population {
  readonly names: string[];
  private storage = "v1";
  private field = "size";

  private constructor(
    private readonly lab: RunningLab,
    private readonly cluster: Cluster,
    readonly plural: string,
    count: number,
  ) {
    this.names = Array.from({ length: count }, (_, i) => `item-${String(i).padStart(6, "0")}`);
  }

  static async create(
    lab: RunningLab,
    cluster: Cluster,
    plural: string,
    count: number,
    bytes: number,
  ): Promise<Population> {
    const population = new Population(lab, cluster, plural, count);
    await population.applyCrd();
    const add = (name: string): Promise<string> => {
      const spec = { size: 1, data: randomBytes((bytes - OVERHEAD_BYTES) / 2).toString("hex") };
      const body = { apiVersion: `${GROUP}/v1`, kind: population.kind, metadata: { name }, spec };
      return cluster.text({
        method: "POST",
        path: population.collection,
        query: { fieldManager: "user" },
        body,
        metadataOnly: "object",
      });
    };
    await pMap(population.names, (name) => add(name).then(() => undefined), { concurrency: 16 });
    return population;
  }

  get collection(): string {
    return `/apis/${GROUP}/${this.storage}/namespaces/default/${this.plural}`;
  }

  get resource(): string {
    return `${this.plural}.${this.storage}.${GROUP}`;
  }

  /** From now on, `crdFile` has the other storage version. */
  planSwitch(): void {
    this.storage = this.storage === "v1" ? "v2" : "v1";
  }

  /** From now on, `crdFile` has the integer field under a new name. Returns the migration's file. */
  async planMove(): Promise<string> {
    const steps = [{ move: { from: `spec.${this.field}`, to: `spec.${(this.field += "x")}` } }];
    const file = join(this.lab.dir, "migration.json");
    const spec = { crd: `${this.plural}.${GROUP}`, steps };
    await writeFile(
      file,
      JSON.stringify({ apiVersion: "crdlift.dev/v1", kind: "Migration", metadata: { name: this.field }, spec }),
    );
    return file;
  }

  async switchStorage(): Promise<void> {
    this.planSwitch();
    await this.applyCrd();
  }

  /** `strict` adds a bound and a CEL rule, which every object then has to be checked against. */
  async crdFile(strict = false): Promise<string> {
    const file = join(this.lab.dir, `${this.plural}.json`);
    await writeFile(file, JSON.stringify(this.crd(strict)));
    return file;
  }

  checkMigrated(): Promise<void> {
    return this.checkStored(`"${GROUP}/${this.storage}"`);
  }

  checkMoved(): Promise<void> {
    return this.checkStored(`","${this.field}":1}`);
  }

  /** Looks in etcd, at up to 1,000 objects from the end of the range. */
  private async checkStored(text: string): Promise<void> {
    const prefix = this.names.at(-1)?.slice(0, this.names.length > 5_000 ? -3 : -1);
    const stored = await storedUnder(this.lab.etcd, `/registry/${GROUP}/${this.plural}/default/${prefix}`);
    if (stored.length === 0 || !stored.every(({ value }) => value.includes(text))) {
      throw new Error(`not every one of the ${this.plural} is stored with ${text}`);
    }
  }

  private get kind(): string {
    return this.plural.replace(/^(.)(.*)s$/, (_, first: string, rest: string) => first.toUpperCase() + rest);
  }

  private crd(strict: boolean): object {
    const size = { type: "integer", maximum: strict ? 100 : undefined };
    const rules = strict ? [{ rule: "self.size > 0 && self.data.size() > 0" }] : undefined;
    const spec = {
      type: "object",
      properties: { [this.field]: size, data: { type: "string" } },
      "x-kubernetes-validations": rules,
    };
    const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    const versions = ["v1", "v2"].map((name) => ({
      name,
      served: true,
      storage: name === this.storage,
      schema,
      subresources: { status: {} },
    }));
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${this.plural}.${GROUP}` },
      spec: { group: GROUP, scope: "Namespaced", names: { plural: this.plural, kind: this.kind }, versions },
    };
  }

  /** Waits until the server's cache of the objects is full again, so that no side pays for that. */
  private async applyCrd(): Promise<void> {
    await this.cluster.apply(crdPath(`${this.plural}.${GROUP}`), this.crd(false), { fieldManager: "bench" });
    await this.cluster.sleep(2_500);
    await this.cluster.text({
      path: this.collection,
      query: { resourceVersion: 0, fieldSelector: "metadata.name=none" },
    });
    await this.cluster.sleep(1_000 + this.names.length / 5);
  }
}
