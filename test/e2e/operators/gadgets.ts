import { expect, test } from "@jest/globals";
import { isFull } from "../../support/full.js";
import { GadgetCharts, type GadgetRelease, type Version } from "../../support/gadgets/chart.js";
import { HelmRelease, HELMS, type HelmVersion } from "../../support/helm.js";
import { waitFor, type Lab } from "../../support/lab.js";
import { Deployer, WAYS, type Way } from "./deployers.js";

/** Kueue 0.14 and 0.16, in small. */
export const OLD: GadgetRelease = { number: 1, versions: ["v1"], webhook: "named" };
export const NEW: GadgetRelease = { number: 2, versions: ["v1", "v2"], webhook: "injected" };

const FIELDS = { v1: "size", v2: "replicas" };

/** One release of our own operator, and the Gadgets that its users have made. */
export class Gadgets {
  readonly charts: GadgetCharts;
  readonly deployer: Deployer;
  /** What each Gadget should say, at any version. */
  readonly sizes: Record<string, number> = {};

  constructor(
    readonly lab: Lab,
    readonly id: string,
    way: Way,
    helm: HelmVersion,
  ) {
    this.charts = new GadgetCharts(id);
    this.deployer = new Deployer(new HelmRelease(lab, helm, id), way);
  }

  async install(release: GadgetRelease): Promise<void> {
    await this.deployer.install(this.charts.write(release));
    await this.expectRunning(release);
  }

  upgrade(release: GadgetRelease, ...flags: string[]) {
    return this.deployer.upgrade(this.charts.write(release), ...flags);
  }

  /** Upgrades with a slow pull of the new image, and calls `meanwhile` when `pre` has run and the new pod is waiting. */
  async upgradeSlowly(release: GadgetRelease, meanwhile: () => Promise<unknown>): Promise<void> {
    const image = this.charts.image(release.number);
    await this.lab.failImage({ image, reason: "ContainerCreating" });
    const look = waitFor("the new pod", async () => (await this.images()).includes(image), { intervalMs: 500 })
      .then(meanwhile)
      .finally(() => this.lab.healImage(image));
    await Promise.all([this.upgrade(release), look]);
  }

  async create(version: Version, more: object = {}): Promise<string> {
    const size = Object.keys(this.sizes).length + 1;
    const name = `gadget-${size}`;
    const input = JSON.stringify(this.charts.gadget(name, version, { [FIELDS[version]]: size, ...more }));
    await this.lab.kubectl(["create", "--raw", this.path(version), "-f", "-"], { input });
    this.sizes[name] = size;
    return name;
  }

  async list(version: Version) {
    return JSON.parse((await this.lab.kubectl(["get", "--raw", this.path(version)])).stdout).items;
  }

  crd() {
    return this.lab.get("crd", this.charts.crd);
  }

  served(): Promise<string[]> {
    return this.lab.servedVersions(this.charts.crd);
  }

  /** The images of the operator's pods, of those that are ending too. */
  async images(): Promise<string[]> {
    const { items } = await this.lab.get("pods", "-n", this.id, "-l", "app=operator");
    return items.map(({ spec }) => spec.containers[0].image);
  }

  async expectStoredAs(version: Version): Promise<void> {
    const stored = await this.lab.etcdGet(`/registry/${this.charts.group}/gadgets/`);
    const versions = new Set(stored.map(({ value }) => JSON.parse(value).apiVersion));
    expect([...versions]).toEqual([`${this.charts.group}/${version}`]);
  }

  async expectReadable(...versions: Version[]): Promise<void> {
    for (const version of versions) {
      const read = (await this.list(version)).map(({ metadata, spec }) => [metadata.name, spec[FIELDS[version]]]);
      expect({ [version]: Object.fromEntries(read) }).toEqual({ [version]: this.sizes });
    }
  }

  /** Every served version reads at once, and this release's operator takes up every Gadget, a new one too. */
  async expectWorking(release: GadgetRelease): Promise<void> {
    await this.expectReadable(...((await this.served()) as Version[]));
    await this.expectRunning(release);
    await this.expectReadable(...((await this.served()) as Version[]));
  }

  private async expectRunning({ number, versions }: GadgetRelease): Promise<void> {
    const version = versions.at(-1)!;
    await this.create(version);
    const isReconciled = ({ metadata }) =>
      metadata.annotations?.reconciled === `${this.sizes[metadata.name]} by ${number}`;
    const check = async () => (await this.list(version)).every(isReconciled);
    await waitFor(`operator ${number} of ${this.id}`, check, { timeoutMs: 60_000, intervalMs: 500 });
  }

  private path(version: Version): string {
    return `/apis/${this.charts.group}/${version}/namespaces/${this.id}/gadgets`;
  }
}

type Setting = [Way, HelmVersion];
export const EVERY_SETTING = WAYS.flatMap((way) => HELMS.map((helm): Setting => [way, helm]));

let releases = 0;

/** Runs a test beside others: in the `usual` settings, and in the full run in all that are `possible`. */
export function testGadgets(
  lab: Lab,
  title: string,
  { usual, possible = EVERY_SETTING }: { usual: Setting[]; possible?: Setting[] },
  body: (gadgets: Gadgets) => Promise<void>,
): void {
  for (const [way, helm] of isFull ? possible : usual) {
    const id = `gadgets-${++releases}`;
    test.concurrent(`${title}, by ${way} on ${helm}`, () => body(new Gadgets(lab, id, way, helm)));
  }
}
