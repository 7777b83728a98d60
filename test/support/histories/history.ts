/* eslint-disable @typescript-eslint/no-explicit-any -- objects have whatever shape a history has given them */
import fc from "fast-check";
import { put, remove } from "../../../hooks/src/migration/edit.js";
import type { Finding } from "../../../hooks/src/model/finding.js";
import { clone } from "../../../hooks/src/model/json.js";
import { valueAt } from "../../../hooks/src/model/path.js";
import { prune } from "../../../hooks/src/schema/coerce.js";
import { Oracle, placeOf, shown, valueIn } from "./oracle.js";
import { change, crdOf, releasesOf, type Change, type Shape } from "./releases.js";

export interface Shipment {
  shape: Shape;
  release: string;
  version: number;
  phase?: "pre" | "post";
  rollback: boolean;
}

/** A cluster with one Widget, `w`. */
export interface World {
  group: string;
  ship(shipment: Shipment): Promise<{ isRefused: boolean; wrote: boolean; findings: Finding[] }>;
  /** Through the storage version, unless another is given. Undefined if that isn't served. */
  read(version?: string): Promise<any>;
  /** False if the server refuses. */
  write(how: "update" | "patch" | "apply", version: string, object: any, subresource?: "status"): Promise<boolean>;
}

export type Event =
  /** Goes on by that many releases. A cut one stops after `pre`, until a `post` event or the next upgrade. */
  | { do: "upgrade"; by: number; isCut: boolean }
  | { do: "post" }
  | { do: "second-owner"; by: number }
  | {
      /** `touch` changes nothing that its client knows of. */
      do: "set" | "touch" | "remove" | "shift";
      client: "old" | "new" | "other";
      how: "update" | "patch" | "apply";
      pick: number;
    };

export interface History {
  changes: Change[][];
  events: Event[];
  isOpen?: boolean;
  isUntyped?: boolean;
}

const plain = { noNullPrototype: true };
const event = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record(
      { do: fc.constant("upgrade"), by: fc.constantFrom(1, 1, 1, 2, 3, 0, -1, -2), isCut: fc.boolean() },
      plain,
    ),
  },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("post") }, plain) },
  { weight: 1, arbitrary: fc.record({ do: fc.constant("second-owner"), by: fc.nat(2) }, plain) },
  {
    weight: 8,
    arbitrary: fc.record(
      {
        do: fc.constantFrom("set", "set", "set", "touch", "touch", "remove", "shift"),
        client: fc.constantFrom("old", "new", "old", "new", "other"),
        how: fc.constantFrom("patch", "update", "update", "apply"),
        pick: fc.nat(7),
      },
      plain,
    ),
  },
);
export const history = fc.record(
  {
    changes: fc.array(fc.array(change, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 4, size: "max" }),
    events: fc.array(event, { minLength: 1, maxLength: 14, size: "max" }),
  },
  plain,
) as fc.Arbitrary<History>;

/** Throws unless the oracle is content after each event, and a second run writes nothing. Gives the number of runs that were not refused. */
export async function play({ changes, events, ...schema }: History, world: World): Promise<number> {
  const player = new Player(releasesOf(changes, schema), world);
  try {
    await player.install();
    for (const next of [...events, { do: "post" } as const]) await player.take(next);
    return player.accepted;
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${player.log.join("\n")}`, { cause: error });
  }
}

class Player {
  readonly log: string[] = [];
  accepted = 0;
  private readonly oracle: Oracle;
  /** The releases whose operators run: this one's, the one that it is between the phases of, and the second owner's. */
  private at = 0;
  private pending?: { to: number; rollback: boolean };
  private other?: number;
  private counter = 100;

  constructor(
    private readonly releases: Shape[],
    private readonly world: World,
  ) {
    this.oracle = new Oracle(releases);
  }

  async install(): Promise<void> {
    const shape = this.releases[0];
    await this.world.ship({ shape, release: "main", version: 0, rollback: false });
    const items = ["x", "y", "z"];
    const object = {
      apiVersion: `${this.world.group}/v1`,
      kind: "Widget",
      metadata: { name: "w" },
      spec: { items: items.map((name) => ({ name })) },
    };
    for (const field of shape.fields) {
      for (const item of field.holder === "item" ? items : [undefined]) {
        put(object, placeOf(object, shape, field, item), ++this.counter);
        this.oracle.wrote(0, { field: field.id, item }, this.counter, object, object);
      }
    }
    await this.world.write("apply", "v1", object);
    await this.world.write("update", "v1", { ...(await this.world.read()), status: object.status }, "status");
  }

  async take(event: Event): Promise<void> {
    const within = (index: number) => Math.max(0, Math.min(this.releases.length - 1, index));
    if (event.do === "upgrade") {
      const from = this.pending?.to ?? this.at;
      const [to, rollback] = [within(from + event.by), within(from + event.by) < from];
      if (!(await this.ship("main", to, "pre", rollback || (to === from && !!this.pending?.rollback)))) return;
      // The operator of a cut upgrade may have been running, so the next one takes over from that.
      if (this.pending && to !== from) this.at = from;
      this.pending = { to, rollback: rollback || (to === from && !!this.pending?.rollback) };
      if (!event.isCut) await this.take({ do: "post" });
    } else if (event.do === "post") {
      if (this.pending === undefined) return;
      const { to, rollback } = this.pending;
      [this.at, this.pending] = [to, undefined];
      await this.ship("main", to, "post", rollback);
    } else if (event.do === "second-owner") {
      const to = within((this.other ?? this.at) + event.by);
      if (await this.ship("second", to, undefined, false)) this.other = to;
    } else await this.edit(event);
  }

  private async ship(release: string, version: number, phase: Shipment["phase"], rollback: boolean): Promise<boolean> {
    const shipment = { shape: this.releases[version], release, version, phase, rollback };
    const before = await this.world.read();
    const { isRefused, wrote, findings } = await this.world.ship(shipment);
    const after = await this.world.read();
    this.log.push(
      `${release} ${phase ?? "both"} ${version}: ${[...new Set(findings.map(({ code }) => code))]} ${show(after)}`,
    );
    if (isRefused && wrote) throw new Error("a run wrote, and then refused");
    const mine = [this.at, this.pending?.to];
    const beside = release === "main" ? [this.other] : mine;
    const running = [...beside, release === "main" && phase === "pre" ? mine : []]
      .flat()
      .filter((index) => index !== undefined);
    const owners = beside.filter((index) => index !== undefined);
    this.oracle.ran({ version, phase, isRefused, findings, running, owners }, before, after);
    if (isRefused) return false;
    this.accepted++;
    if ((await this.world.ship(shipment)).wrote)
      throw new Error(`a second run wrote ${JSON.stringify(await this.world.read())}\nover ${JSON.stringify(after)}`);
    return true;
  }

  private async edit({ do: action, client, how, pick }: Extract<Event, { how: string }>): Promise<void> {
    const index = { other: this.other, new: this.pending?.to, old: this.at }[client] ?? this.at;
    const shape = this.releases[index];
    const version = shape.versions.at(-1)!;
    const [stored, before] = [await this.world.read(version), await this.world.read()];
    const fields = shape.fields.filter(({ holder }) => action !== "shift" || holder === "item");
    const field = fields[pick % fields.length];
    if (!stored || !field) return;

    const object = clone(stored);
    // A typed client knows only its own release's fields, and can't decode one of another type.
    if (how !== "patch" && !canDecode(object, shape)) return;
    if (how !== "patch")
      prune(object, crdOf({ ...shape, isOpen: false, isUntyped: false }, "").spec.versions[0].schema.openAPIV3Schema);
    const items = object.spec.items;
    if (action === "shift" && items.length > 1) items.shift();
    const item = field.holder === "item" ? items[action === "shift" ? 0 : pick % items.length].name : undefined;
    const path = placeOf(object, shape, field, item);
    const value = action === "remove" ? undefined : ++this.counter;
    if (action === "remove" && valueAt(object, path) === undefined) return;
    if (action !== "touch") remove(object, field.isWrapped ? path.slice(0, -1) : path);
    if (action !== "touch" && value !== undefined) put(object, path, shown(field, value));
    const isStatus = field.holder === "status";
    const isAccepted = await this.world.write(
      how === "apply" && isStatus ? "update" : how,
      version,
      object,
      isStatus ? "status" : undefined,
    );

    const after = await this.world.read();
    this.log.push(
      `client ${index} ${how} ${action} ${path.join(".")} = ${value}: ${isAccepted ? show(after) : "rejected"}`,
    );
    // An apply removes only what its own manager has set.
    const isMade = isAccepted && action !== "touch" && valueIn(after, shape, { field: field.id, item }) === value;
    if (isAccepted && !isMade && value !== undefined && action !== "touch")
      throw new Error(`the write of ${value} was accepted, and is not there`);
    if (isMade) this.oracle.wrote(index, { field: field.id, item }, value, before, after);
    this.oracle.sawWrite(index, before, after);
  }
}

function canDecode(object: any, shape: Shape): boolean {
  return shape.fields.every((field) =>
    (field.holder === "item" ? object.spec.items : [{}]).every(({ name }) => {
      const path = placeOf(object, shape, field, name);
      const [outer, value] = [valueAt(object, field.isWrapped ? path.slice(0, -1) : path), valueAt(object, path)];
      return outer === undefined || typeof value === (field.isText ? "string" : "number");
    }),
  );
}

function show({ metadata, spec, status, crdliftBridge }: any): string {
  const shownStatus = { ...status, crdliftSpare: undefined };
  return JSON.stringify({ labels: metadata.labels, spec, status: shownStatus, crdliftBridge }).replaceAll('"', "");
}
