import fc from "fast-check";
import type { History } from "./history.js";
import { OF_PLACE, OF_VALUE, releasesOf, type Change } from "./releases.js";

const step = fc.record({ kind: fc.constantFrom(...OF_PLACE, ...OF_VALUE), to: fc.nat(5), isNextRelease: fc.boolean() });
const edit = fc.record({
  do: fc.constantFrom("set", "set", "touch", "touch", "remove"),
  client: fc.constantFrom("old", "new"),
  how: fc.constantFrom("patch", "update"),
});
const leg = fc.record({ isCut: fc.boolean(), edits: fc.array(edit, { maxLength: 2 }) });

/**
 * One field takes two or three steps, and every write is to that field, while one release goes up, back and up again.
 * It may have finished the first of them before. Few of the histories that spread their changes over all fields do that.
 */
export const chain: fc.Arbitrary<History> = fc
  .record({
    id: fc.nat(3),
    steps: fc.array(step, { minLength: 2, maxLength: 3 }),
    legs: fc.array(leg, { minLength: 1, maxLength: 3, size: "max" }),
    startsMidway: fc.boolean(),
  })
  .map(({ id, steps, legs, startsMidway }) => {
    const changes: Change[][] = [];
    const pickIn = (release: number) =>
      Math.max(
        0,
        releasesOf(changes)
          .at(release)!
          .fields.findIndex((at) => at.id === id),
      );
    for (const { kind, to, isNextRelease } of steps) {
      const change = { kind, to, pick: pickIn(-1) };
      // A release changes a field once, and may move the object that it is in.
      if (
        changes.length > 0 &&
        !isNextRelease &&
        [change, ...changes.at(-1)!].some((at) => at.kind === "rename-parent")
      )
        changes.at(-1)!.push(change);
      else changes.push([change]);
    }
    const events = legs.flatMap(({ isCut, edits }, i): History["events"] => {
      const [from, to] = i % 2 === 0 ? [Number(startsMidway && i === 0), -1] : [-1, 0];
      return [
        { do: "upgrade", by: i % 2 === 0 ? changes.length : -changes.length, isCut },
        ...edits.map((one) => ({ ...one, pick: pickIn(isCut && one.client === "old" ? from : to) })),
      ];
    });
    return { changes, events: startsMidway ? [{ do: "upgrade", by: 1, isCut: false }, ...events] : events };
  });
