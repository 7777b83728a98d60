import fc from "fast-check";
import type { History } from "./history.js";
import { OF_PLACE, OF_VALUE, releasesOf, type Change } from "./releases.js";

// One field takes two or three steps, and every write is to that field. Few of the histories that spread their changes
// over all fields do that.

const step = fc.record({ kind: fc.constantFrom(...OF_PLACE, ...OF_VALUE), to: fc.nat(5), isNextRelease: fc.boolean() });
const field = fc.record({ id: fc.nat(3), steps: fc.array(step, { minLength: 2, maxLength: 3 }) });
const edit = fc.record({
  do: fc.constantFrom("set", "set", "touch", "touch", "remove"),
  client: fc.constantFrom("old", "new"),
  how: fc.constantFrom("patch", "update"),
});
const leg = fc.record({ isCut: fc.boolean(), edits: fc.array(edit, { maxLength: 2 }), by: fc.nat(5) });

/** One release goes up, back and up again. It may have finished the first of the steps before. */
export const chain: fc.Arbitrary<History> = fc
  .tuple(field, fc.array(leg, { minLength: 1, maxLength: 3, size: "max" }), fc.boolean())
  .map(([one, legs, startsMidway]) => {
    const changes = changesTo(one);
    const first = startsMidway ? [{ to: 1, isCut: false, edits: [] }] : [];
    return through(changes, one.id, [...first, ...legs.map((at, i) => ({ ...at, to: i % 2 ? 0 : changes.length }))]);
  });

/** It goes to any other release each time, and so stops in the middle of the chain, from either side. */
export const walk: fc.Arbitrary<History> = fc
  .tuple(field, fc.array(leg, { minLength: 2, maxLength: 4, size: "max" }))
  .map(([one, legs]) => {
    const changes = changesTo(one);
    let to = 0;
    const next = (by: number) => (to = (to + 1 + (by % changes.length)) % (changes.length + 1));
    return through(
      changes,
      one.id,
      legs.map((at) => ({ ...at, to: next(at.by) })),
    );
  });

function changesTo({ id, steps }): Change[][] {
  const changes: Change[][] = [];
  for (const { kind, to, isNextRelease } of steps) {
    const change = { kind, to, pick: pickIn(changes, changes.length, id) };
    // A release changes a field once, and may move the object that it is in.
    if (changes.length > 0 && !isNextRelease && [change, ...changes.at(-1)!].some((at) => at.kind === "rename-parent"))
      changes.at(-1)!.push(change);
    else changes.push([change]);
  }
  return changes;
}

function through(changes: Change[][], id: number, legs): History {
  const events = legs.flatMap(({ to, isCut, edits }, i) => {
    const from = legs[i - 1]?.to ?? 0;
    const picked = (one) => ({ ...one, pick: pickIn(changes, isCut && one.client === "old" ? from : to, id) });
    return [{ do: "upgrade", by: to - from, isCut }, ...edits.map(picked)];
  });
  return { changes, events };
}

function pickIn(changes: Change[][], release: number, id: number): number {
  return Math.max(
    0,
    releasesOf(changes)[release].fields.findIndex((at) => at.id === id),
  );
}
