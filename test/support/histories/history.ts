/* eslint-disable @typescript-eslint/no-explicit-any -- objects have whatever shape a history has given them */
import fc from "fast-check";
import { put, remove } from "../../../hooks/src/migration/edit.js";
import type { Finding } from "../../../hooks/src/model/finding.js";
import { clone } from "../../../hooks/src/model/json.js";
import { valueAt } from "../../../hooks/src/model/path.js";
import { prune } from "../../../hooks/src/schema/coerce.js";
import { change, computedChange, crdOf, pathIn, releasesOf, type Change, type Field, type Shape } from "./releases.js";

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
  /** Does nothing if the server refuses. */
  write(how: "update" | "patch" | "apply" | "status", version: string, object: any): Promise<void>;
}

export type Event =
  /** Goes on by that many releases. A cut one stops after `pre`, until a `post` event or the next upgrade. */
  | { do: "upgrade"; by: number; isCut: boolean }
  | { do: "post" }
  | { do: "second-owner"; by: number }
  | {
      do: "set" | "remove" | "shift";
      client: "old" | "new" | "other";
      how: "update" | "patch" | "apply";
      pick: number;
    };

export interface History {
  changes: Change[][];
  events: Event[];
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
        do: fc.constantFrom("set", "set", "set", "remove", "shift"),
        client: fc.constantFrom("old", "new", "old", "new", "other"),
        how: fc.constantFrom("patch", "patch", "update", "apply"),
        pick: fc.nat(7),
      },
      plain,
    ),
  },
);
const historyOf = (change: fc.Arbitrary<Change>) =>
  fc.record(
    {
      changes: fc.array(fc.array(change, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 4, size: "max" }),
      events: fc.array(event, { minLength: 1, maxLength: 14, size: "max" }),
    },
    plain,
  ) as fc.Arbitrary<History>;
export const history = historyOf(change);
export const computedHistory = historyOf(fc.oneof(change, computedChange));

/** What a user last did to one field, in one list item if it has them. No value means that it was removed. */
interface Intent {
  field: number;
  item?: string;
  value?: number;
  /** A finding has named the object since, so the value need only be somewhere. */
  isNamed?: boolean;
  isExcused?: boolean;
}

/** Throws unless each value that a user set is there and current, or a finding names it; and a second run writes nothing. */
export async function play({ changes, events }: History, world: World): Promise<void> {
  const player = new Player(releasesOf(changes), world);
  try {
    await player.install();
    for (const next of [...events, { do: "post" } as const]) await player.take(next);
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${player.log.join("\n")}`, { cause: error });
  }
}

class Player {
  readonly log: string[] = [];
  private readonly intents = new Map<string, Intent>();
  /** The releases that are installed: this one's, the one that it is between the phases of, and the second owner's. */
  private at = 0;
  private pending?: { to: number; rollback: boolean };
  private other?: number;
  private hasOldOperatorGone = false;
  private counter = 100;

  constructor(
    private readonly releases: Shape[],
    private readonly world: World,
  ) {}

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
        put(object, placeOf(object, shape, field, item)!, ++this.counter);
        this.intend({ field: field.id, item, value: this.counter });
      }
    }
    await this.world.write("apply", "v1", object);
    await this.world.write("status", "v1", { ...(await this.world.read()), status: object.status });
  }

  async take(event: Event): Promise<void> {
    const within = (index: number) => Math.max(0, Math.min(this.releases.length - 1, index));
    if (event.do === "upgrade") {
      const from = this.pending?.to ?? this.at;
      const [to, rollback] = [within(from + event.by), within(from + event.by) < from];
      if (!(await this.ship("main", to, "pre", rollback))) return;
      if (this.hasOldOperatorGone) this.at = from;
      [this.pending, this.hasOldOperatorGone] = [{ to, rollback }, false];
      if (!event.isCut) await this.take({ do: "post" });
    } else if (event.do === "post") {
      if (this.pending === undefined) return;
      const { to, rollback } = this.pending;
      [this.at, this.pending, this.hasOldOperatorGone] = [to, undefined, false];
      await this.ship("main", to, "post", rollback);
    } else if (event.do === "second-owner") {
      const to = within((this.other ?? this.at) + event.by);
      if (await this.ship("second", to, undefined, false)) this.other = to;
    } else await this.edit(event);
  }

  private async ship(release: string, version: number, phase: Shipment["phase"], rollback: boolean): Promise<boolean> {
    const shipment = { shape: this.releases[version], release, version, phase, rollback };
    const before = await this.world.read();
    const { isRefused, findings } = await this.world.ship(shipment);
    const after = await this.world.read();
    this.log.push(`${release} ${phase ?? "both"} ${version}: ${findings.map(({ code }) => code)} ${show(after)}`);
    const isNamed = findings.some(({ object, message }) => /\/w\b/.test(`${object} ${message}`));
    const rival = release === "main" ? this.other : (this.pending?.to ?? this.at);
    for (const [key, intent] of this.intents) {
      const { field, item, value } = intent;
      const isDropped = this.releases.some((shape, i) => i <= version && shape.dropped.includes(field));
      // The user has been told that one name stands for two fields, and that the backup has what goes.
      intent.isExcused ||= isNamed && findings.some(({ code }) => code === "migration-ambiguous");
      if (value !== undefined && !holds(after, item, value)) {
        if (!isDropped && !intent.isExcused) throw new Error(`the value ${value} is lost`);
        this.intents.delete(key);
      }
      // A field that stays in use is named in every run, which says nothing of the others.
      intent.isNamed ||= findings.some(({ code, object }) => object?.endsWith("/w") && code !== "field-in-use");
      if (intent.isNamed || isRefused || isDropped) continue;
      const seenBy = (index: number, object: any) => valueIn(object, this.releases[index], intent);
      const isKnown = (index: number) => this.releases[index].fields.some(({ id }) => id === field);
      // A step that waits for `post` holds back those that build on it, such as the rename of its new parent.
      const isLate = this.releases
        .slice(0, version + 1)
        .some(({ fields }) => fields.some(({ id, isLate, holder }) => isLate && (id === field || holder === "nested")));
      const waits = isLate && (phase === "pre" || rival !== undefined);
      if (isKnown(version) && !waits && version >= (rival ?? 0) && seenBy(version, after) !== value) {
        throw new Error(`release ${version} reads ${seenBy(version, after)} in field ${field}, not ${value}`);
      }
      // Whoever else is running goes on seeing what it saw, unless the field has another type now.
      for (const index of [rival, phase === "pre" ? this.at : undefined]) {
        if (index === undefined || !isKnown(index) || seenBy(index, before) !== value || this.isRetyped(field))
          continue;
        if (seenBy(index, after) !== value) throw new Error(`release ${index} no longer reads ${value}`);
      }
    }
    if (!isRefused && (await this.world.ship(shipment)).wrote) throw new Error("a second run wrote");
    return !isRefused;
  }

  private isRetyped(field: number): boolean {
    return this.releases.some(({ fields }) =>
      fields.some(({ id, isWrapped, isRecomputed }) => id === field && (isWrapped || isRecomputed)),
    );
  }

  private async edit({ do: action, client, how, pick }: Extract<Event, { how: string }>): Promise<void> {
    const index = { other: this.other, new: this.pending?.to, old: this.at }[client] ?? this.at;
    const shape = this.releases[index];
    const version = shape.versions.at(-1)!;
    const stored = await this.world.read(version);
    const fields = shape.fields.filter(({ holder }) => action !== "shift" || holder === "item");
    const field = fields[pick % fields.length];
    if (!stored || !field) return;
    const isStatus = field.holder === "status";
    // One operator writes status at a time, and the old one doesn't come back.
    if (isStatus && (action !== "set" || client === "other" || (client === "old" && this.hasOldOperatorGone))) return;
    this.hasOldOperatorGone ||= isStatus && client === "new" && this.pending !== undefined;

    const object = clone(stored);
    // A typed client knows only its own release's fields.
    if (how !== "patch") prune(object, crdOf(shape, "").spec.versions[0].schema.openAPIV3Schema);
    const items = object.spec.items;
    let value = action === "remove" ? undefined : ++this.counter;
    if (action === "shift" && items.length > 1) {
      value = valueIn(object, shape, { field: field.id, item: items[0].name }) ?? value;
      items.shift();
    }
    const item = field.holder === "item" ? items[action === "shift" ? 0 : pick % items.length].name : undefined;
    const intent = { field: field.id, item, value };
    const path = placeOf(object, shape, field, item)!;
    const written = value !== undefined && field.isText ? `v${value}` : value;
    if (valueAt(object, path) === written) return;
    remove(object, field.isWrapped ? path.slice(0, -1) : path);
    if (written !== undefined) put(object, path, written);
    await this.world.write(isStatus ? "status" : how, version, object);

    const after = await this.world.read();
    this.log.push(`client ${index} ${how}: ${path.join(".")} = ${value} ${show(after)}`);
    if (valueIn(after, shape, intent) === value) this.intend(intent);
    // What a client's own write has destroyed, or put back, is not crdlift's doing.
    for (const [key, { item, value }] of this.intents) {
      const isItemGone = item !== undefined && !after.spec.items.some(({ name }) => name === item);
      if (isItemGone || (value !== undefined && !holds(after, item, value))) this.intents.delete(key);
    }
  }

  private intend(intent: Intent): void {
    this.intents.set(`${intent.field} ${intent.item}`, intent);
  }
}

function placeOf(object: any, shape: Shape, field: Field, item: string | undefined) {
  const index = object.spec.items.findIndex(({ name }) => name === item);
  return pathIn(shape, field).map((key) => (key === "*" ? index : key));
}

function valueIn(object: any, shape: Shape, { field, item }: Intent) {
  const known = shape.fields.find(({ id }) => id === field)!;
  const value = valueAt(object, placeOf(object, shape, known, item));
  if (!known.isText || value === undefined) return value as number | undefined;
  return typeof value === "string" ? Number(value.slice(1)) : undefined;
}

function holds({ spec, status }: any, item: string | undefined, value: number): boolean {
  const scope = item === undefined ? [spec, status] : spec.items.find(({ name }) => name === item);
  return new RegExp(`:("v)?${value}\\b`).test(JSON.stringify(scope));
}

function show({ spec, status }: any): string {
  return JSON.stringify({ spec, status }).replaceAll('"', "");
}
