/* eslint-disable @typescript-eslint/no-explicit-any -- objects have whatever shape a history has given them */
import type { Finding } from "../../../hooks/src/model/finding.js";
import { valueAt } from "../../../hooks/src/model/path.js";
import { DEFAULT, pathIn, type Field, type Shape } from "./releases.js";

const REFUSALS = [
  "migration-conflict",
  "migration-ambiguous",
  "migration-refused",
  "migration-loses-value",
  "migration-unstable",
];

const RETYPES = ["wrap", "recompute"];

/** One field, in one list item if it has them. */
interface Cell {
  field: number;
  item?: string;
}

/** The last accepted write to a cell. No value means a removal. */
interface Write extends Cell {
  value?: number;
  /** The release whose client made it. */
  by: number;
  /** Law 3: earlier writes to another end, which had not reached this one. */
  rivals: number[];
  /** What else the cell may come to hold, and why is beside each use. */
  others: (number | undefined)[];
  earlier: number[];
  /** Whether the write before it, a removal too, had not reached its end. */
  isContested: boolean;
}

export interface RunSeen {
  version: number;
  phase?: "pre" | "post";
  isRefused: boolean;
  findings: Finding[];
  /** The other releases whose operators are running, and those of them that are another owner's. */
  running: number[];
  owners: number[];
}

/**
 * An accepted write is there and current; or both values of a conflict still are; or the run refused before its first
 * write. The only other outcomes are those of laws 3 and 4, and what a step is written to drop. No finding excuses a loss.
 */
export class Oracle {
  private readonly writes = new Map<string, Write>();
  /** Fields that have one path in two releases which have met. Their values must survive, but nothing says whose is whose. */
  private readonly confused = new Set<number>();
  /** The releases that have run since an upgrade last ended with one owner. */
  private met = new Set<number>();
  private readonly finished = new Set([0]);

  constructor(private readonly releases: Shape[]) {}

  wrote(by: number, cell: Cell, value: number | undefined, before: any, after: any): void {
    const last = this.writes.get(`${cell.field} ${cell.item}`);
    const earlier = last ? [...last.earlier, last.value].filter((one) => one !== undefined) : [];
    const left = earlier.filter((one) => holds(after, cell.item, one));
    const hadReached = valueIn(before, this.releases[by], cell) === last?.value;
    const rivals = left.filter((one) => last?.rivals.includes(one) || (one === last?.value && !hadReached));
    // Law 4: a patch that brings back part of a moved object says nothing of its other fields.
    const isPart = this.fieldIn(by, cell)?.holder === "nested" && before.spec[this.releases[by].parent] === undefined;
    // A rollback brings back what a `set` was made from, although its result has been removed.
    const isBack = last?.value === undefined && left.length > 0;
    const isContested =
      isPart || isBack || (!!last && (!hadReached || last.isContested || (last.value === undefined && last.by !== by)));
    // Law 4: one end gone is not a removal.
    const isToBeDropped =
      this.releases.some(({ dropped }) => dropped.includes(cell.field)) ||
      this.stepsOf(cell).some((kind) => kind.startsWith("set") || kind === "move-when");
    const others = value === undefined ? (isToBeDropped ? earlier : left) : [];
    // The value that stays may be an edit that no `map` can be undone on, and so have the newer release's form.
    if (others.length > 0 && this.stepsOf(cell).includes("map")) others.push(NaN);
    this.writes.set(`${cell.field} ${cell.item}`, { ...cell, value, by, rivals, earlier, others, isContested });
  }

  /** A client may erase a field that its release has never heard of, as under plain Helm, and no other. */
  sawWrite(by: number, before: any, after: any): void {
    for (const [key, write] of this.writes) {
      const { item, value } = write;
      if (item !== undefined && !after.spec.items.some(({ name }) => name === item)) this.writes.delete(key);
      if (!this.writes.has(key) || value === undefined || holds(after, item, value)) continue;
      const winner = write.rivals.find((rival) => this.isSettled(write) && holds(after, item, rival));
      if (winner !== undefined) Object.assign(write, { value: winner, rivals: [] });
      else if (holds(before, item, value) && this.isCarried(write, by) && !write.others.includes(undefined))
        throw new Error(`a write by release ${by} has erased ${value}`);
      write.others = [undefined, ...write.earlier];
    }
  }

  ran(run: RunSeen, before: any, after: any): void {
    const { version, phase, isRefused, findings, running, owners } = run;
    const said = (code: string) => findings.some((finding) => finding.code === code);
    const writes = [...this.writes.values()];
    if (!isRefused) this.noteMeeting([version, ...running]);
    const hasEnded = !isRefused && phase !== "pre" && !said("migration-conflict");
    if (hasEnded) this.finished.add(version);
    if (hasEnded && phase === "post" && owners.length === 0) this.met = new Set([version]);
    // Law 3: both sides differ, also where they are a derived field and its input, or two fields of a moved object.
    const parents = writes.flatMap((write) =>
      (write.earlier.length > 0 || write.by > 0) && this.fieldIn(write.by, write)?.holder === "nested"
        ? [this.releases[write.by].parent]
        : [],
    );
    const mayConflict = (write: Write) =>
      write.rivals.length > 0 ||
      write.isContested ||
      this.stepsOf(write).includes("derive") ||
      new Set(parents).size > 1;
    // A refusal or a conflict loses nothing. It still needs a reason, unless a field takes several steps while three releases meet.
    const mayRefuse =
      this.hasNamesakes() ||
      (isRefused && said("migration-ambiguous")) ||
      ((isRefused || !this.finished.has(version)) && this.hasChain() && new Set([version, ...this.met]).size > 2);
    if (said("migration-conflict") && !writes.some(mayConflict) && !mayRefuse)
      throw new Error("a conflict, with one edit");
    // A field that is retyped in place can't suit two owners at once.
    const isTorn = owners.length > 0 && writes.some((write) => this.isRetyped(write));
    // A skipped release has retyped a field, and an operator has since set it, with the type that a step doesn't expect.
    const isMistyped =
      ["object-invalid", "migration-failed"].some(said) &&
      writes.some(
        (write) => this.comesBackRetyped(write) || (this.stepsOf(write).includes("input") && this.isRetyped(write)),
      );
    if (isRefused && !REFUSALS.some(said) && !mayRefuse && !isTorn && !isMistyped)
      throw new Error(`refused: ${findings.map(({ code }) => code)}`);
    for (const write of writes) {
      const { item, value, rivals, others } = write;
      const field = this.fieldIn(version, write);
      const steps = this.stepsOf(write);
      const inTheWay = writes.flatMap((other) => (this.areNamesakes(write, other) ? (other.value ?? []) : []));
      const settled = this.isSettled(write) ? [...rivals, ...inTheWay] : [];
      const isDropped =
        this.releases[version].dropped.includes(write.field) ||
        (!!field?.isOddOnly && value !== undefined && value % 2 === 0);
      if (value !== undefined && holds(before, item, value) && !holds(after, item, value)) {
        const winner = settled
          .filter((one) => !isDropped || (field && rivals.includes(one)))
          .find((rival) => holds(after, item, rival) || (field?.isOddOnly && rival % 2 === 0));
        if (winner !== undefined) Object.assign(write, { value: winner, rivals: [], others: [undefined, value] });
        else if (!isDropped && !others.includes(undefined)) throw new Error(`the value ${value} is lost`);
        else if (field?.isOddOnly) write.by = Math.min(write.by, version - 1);
        continue;
      }
      if (said("migration-conflict") || isRefused) {
        const lost = rivals.find((rival) => holds(before, item, rival) && !holds(after, item, rival));
        if (lost !== undefined) throw new Error(`of two values in conflict, ${lost} is lost`);
        continue;
      }
      if (this.confused.has(write.field)) continue;
      for (const index of running) {
        const [was, is] = [before, after].map((object) => valueIn(object, this.releases[index], write));
        // Law 2: `pre` retypes a field in place, and may rewrite its own copy, which a cut upgrade's operator reads.
        const isInMovedParent = field?.holder === "nested" && this.releases[version].parent !== "p0";
        const theirs = this.fieldIn(index, write);
        const isRetyped =
          steps.some((kind, i) => RETYPES.includes(kind) || (kind === "map" && (i > 0 || isInMovedParent))) ||
          (theirs?.holder === field?.holder && theirs?.name === field?.name && theirs?.isText !== field?.isText);
        if (was !== undefined && was === value && is !== value && !isRetyped && !settled.includes(is!))
          throw new Error(`release ${index} no longer reads ${value}`);
      }
      const seen = valueIn(after, this.releases[version], write);
      // What waits for the old operator to go is not there yet. An older owner only gets what it lacks.
      const isLate =
        steps.some((kind) => ["late", "map"].includes(kind) || (kind.startsWith("set") && inTheWay.includes(seen!))) ||
        (field?.holder === "nested" && this.hasLateStep());
      const isOutranked = owners.some((index) => index > version);
      if (!field || isOutranked || (isLate && (phase === "pre" || owners.length > 0))) continue;
      const accepted = [
        value,
        ...settled,
        ...others,
        ...(value === undefined || others.includes(undefined) ? inTheWay : []),
      ].map((one) => (field.isOddOnly && one !== undefined && one % 2 === 0 && write.by !== version ? undefined : one));
      if (
        value === seen ||
        [...others, ...settled].includes(seen) ||
        accepted.includes(seen) ||
        (accepted.includes(undefined) && this.isFilled(write, seen))
      )
        continue;
      // Law 3: an old field that gave nothing, and still gives nothing, is a side that has not changed.
      if (isDropped && field.isOddOnly && rivals.includes(seen!)) continue;
      // What `down` can't compute comes from the backup, which has no later edit. That value stays where it is.
      if (!this.isCarried(write, version) && (value === undefined || holds(after, item, value))) continue;
      throw new Error(`release ${version} reads ${seen} in field ${write.field}, not ${value}`);
    }
  }

  /** Law 3: `onConflict` settles a conflict, and under `status` the running operator does. */
  private isSettled(write: Write): boolean {
    return (
      this.stepsOf(write).some((kind) => kind.startsWith("keep")) ||
      this.releases.some((_, i) => this.fieldIn(i, write)?.holder === "status")
    );
  }

  private isRetyped(write: Write): boolean {
    return this.stepsOf(write).some((kind) => RETYPES.includes(kind));
  }

  private noteMeeting(releases: number[]): void {
    for (const index of releases) this.met.add(index);
    const fields = releases.flatMap((index) => this.releases[index].fields);
    for (const { holder, name, id } of fields)
      if (fields.some((other) => other.holder === holder && other.name === name && other.id !== id))
        this.confused.add(id);
  }

  /** Whether the steps between two releases take a write from the shape of one to that of the other. */
  private isCarried(write: Write, to: number): boolean {
    const [from, target] = [this.fieldIn(write.by, write), this.fieldIn(to, write)];
    if (!from || !target) return false;
    if (write.by <= to) return !(target.isOddOnly && (write.value ?? 1) % 2 === 0);
    const undone = from.steps.slice(target.steps.length);
    return !undone.some(
      (kind) =>
        ["one-way", "set", "set-when", "map"].includes(kind) || (kind === "move-when" && (write.value ?? 1) % 2 === 0),
    );
  }

  private isFilled(write: Write, seen: number | undefined): boolean {
    const steps = this.stepsOf(write);
    return (seen === DEFAULT && steps.includes("default")) || (steps.includes("derive") && (seen ?? 0) >= 5000);
  }

  private fieldIn(release: number, { field }: Cell): Field | undefined {
    return this.releases[release].fields.find(({ id }) => id === field);
  }

  private stepsOf(cell: Cell): string[] {
    return this.releases.flatMap((_, i) => this.fieldIn(i, cell)?.steps ?? []);
  }

  private areNamesakes(a: Cell, b: Cell): boolean {
    const places = (cell: Cell) =>
      this.releases.flatMap((_, i) => this.fieldIn(i, cell) ?? []).map(({ holder, name }) => holder + name);
    return a.field !== b.field && a.item === b.item && places(a).some((place) => places(b).includes(place));
  }

  private comesBackRetyped(cell: Cell): boolean {
    const fields = this.releases.flatMap((_, i) => this.fieldIn(i, cell) ?? []);
    const place = ({ holder, name }: Field) => holder + name;
    return fields.some((first, i) => {
      const away = fields.findIndex((field, j) => j > i && place(field) !== place(first));
      return (
        away > 0 && fields.slice(away).some((last) => place(last) === place(first) && !last.isText !== !first.isText)
      );
    });
  }

  private hasChain(): boolean {
    const renames = new Set(this.releases.map(({ parent }) => parent)).size - 1;
    return this.releases.some(({ fields }) =>
      fields.some(
        ({ id, holder, steps }) =>
          steps.length + (holder === "nested" ? renames : 0) + Number(this.releases.at(-1)!.dropped.includes(id)) > 1,
      ),
    );
  }

  private hasLateStep(): boolean {
    return this.releases.some(({ fields }) =>
      fields.some(({ holder, steps }) => holder === "nested" && steps.some((kind) => ["late", "map"].includes(kind))),
    );
  }

  /** Two fields that have had one path can be in each other's way, which is a refusal or a conflict. */
  private hasNamesakes(): boolean {
    const ids = new Map<string, number>();
    return this.releases
      .flatMap(({ fields }) => fields)
      .some(({ holder, name, id }) => (ids.get(holder + name) ?? ids.set(holder + name, id).get(holder + name)) !== id);
  }
}

export function placeOf(object: any, shape: Shape, field: Field, item: string | undefined) {
  const index = object.spec.items.findIndex(({ name }) => name === item);
  return pathIn(shape, field).map((key) => (key === "*" ? index : key));
}

/** A number as a release's field has it. */
export function shown({ isMapped, isText }: Field, value: number): number | string {
  const mapped = isMapped && value % 2 === 1 && value > 100 && value < 130 ? value + 1000 : value;
  return isText ? `v${mapped}` : mapped;
}

/** NaN for a value that is there in another release's form. */
export function valueIn(object: any, shape: Shape, { field, item }: Cell): number | undefined {
  const known = shape.fields.find(({ id }) => id === field);
  const value = known && valueAt(object, placeOf(object, shape, known, item));
  if (!known || value === undefined) return undefined;
  const number = Number(String(value).replace("v", ""));
  const plain = number > 1000 && number < 5000 ? number - 1000 : number;
  return shown(known, plain) === value ? plain : NaN;
}

function holds({ metadata, spec, status }: any, item: string | undefined, value: number): boolean {
  const scope =
    item === undefined
      ? [metadata.labels, spec, { ...status, crdliftSpare: undefined }]
      : spec.items.find(({ name }) => name === item);
  return new RegExp(`:("v)?1?${value}\\b`).test(JSON.stringify(scope) ?? "");
}
