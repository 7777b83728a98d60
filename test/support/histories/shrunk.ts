import type { History } from "./history.js";

const upgrade = (by: number, isCut = false) => ({ do: "upgrade", by, isCut }) as const;
const secondOwner = (by: number) => ({ do: "second-owner", by }) as const;
const set = (client: "old" | "new", how: "patch" | "apply", pick: number) =>
  ({ do: "set", client, how, pick }) as const;
const touch = { do: "touch", client: "new", how: "update", pick: 0 } as const;

/** Drawn histories that once failed, shrunk. */
export const SHRUNK: Record<string, History> = {
  "an edit after a rollback reaches a newer owner that stayed": {
    changes: [[{ kind: "rename-parent", pick: 0, to: 0 }]],
    events: [secondOwner(1), upgrade(1), upgrade(-1, true), set("new", "apply", 1), secondOwner(0)],
  },
  "a second rollback to one release, after a visit to another, goes back again": {
    changes: [[{ kind: "wrap", pick: 0, to: 0 }], []],
    events: [upgrade(2), upgrade(-2), upgrade(1, true), upgrade(-1, true)],
  },
  "a removal is noticed on a field that is retyped and then renamed": {
    changes: [[{ kind: "wrap", pick: 0, to: 0 }], [{ kind: "rename", pick: 3, to: 1 }]],
    events: [upgrade(2, true), { do: "remove", client: "new", how: "patch", pick: 3 }],
  },
  "a release that joins between another's phases does not finish that upgrade": {
    changes: [[{ kind: "wrap", pick: 0, to: 0 }]],
    events: [upgrade(1, true), secondOwner(1), set("old", "patch", 0)],
  },
  "a step goes on for an older owner that never had its field": {
    changes: [[{ kind: "add", pick: 0, to: 2 }], [{ kind: "compute", pick: 4, to: 1 }]],
    events: [secondOwner(0), upgrade(2)],
  },
  "a rollback undoes a computation in place, under a parent that was renamed before it": {
    changes: [[{ kind: "rename-parent", pick: 0, to: 0 }], [{ kind: "recompute", pick: 1, to: 0 }]],
    events: [upgrade(2), upgrade(-2), upgrade(2)],
  },
  "a field that is retyped in place waits with the late step that renames it": {
    changes: [[{ kind: "wrap", pick: 1, to: 4 }], [{ kind: "late", pick: 3, to: 2 }]],
    events: [upgrade(2, true)],
  },
  "a parent's rename waits with a late step inside it": {
    changes: [
      [
        { kind: "rename-parent", pick: 1, to: 3 },
        { kind: "late", pick: 1, to: 2 },
      ],
    ],
    events: [upgrade(1)],
  },
  "an edit between the phases follows its field into a parent that is then renamed": {
    changes: [[{ kind: "rename", pick: 0, to: 4 }], [{ kind: "rename-parent", pick: 1, to: 1 }]],
    events: [upgrade(2, true), set("old", "patch", 0)],
  },
  "a value that a cut upgrade has computed is not computed again before it is wrapped": {
    changes: [[{ kind: "recompute", pick: 0, to: 0 }], [{ kind: "wrap", pick: 3, to: 0 }]],
    events: [upgrade(1, true), upgrade(1)],
  },
  "a field whose name has come back moves with its parent, and the old drop stays asleep": {
    changes: [
      [{ kind: "drop", pick: 1, to: 0 }],
      [{ kind: "add", pick: 1, to: 0 }],
      [{ kind: "rename-parent", pick: 0, to: 0 }],
    ],
    events: [{ do: "remove", client: "old", how: "patch", pick: 1 }, upgrade(2), set("new", "patch", 3), upgrade(1)],
  },
  "a rollback undoes a map on a copy whose source a typed update has dropped": {
    changes: [[{ kind: "rename", pick: 0, to: 1 }], [{ kind: "map", pick: 3, to: 0 }]],
    events: [upgrade(2, true), touch, upgrade(-2)],
  },
  "an object that goes back to an older owner without a computed field keeps that field": {
    changes: [
      [
        { kind: "set", pick: 1, to: 1 },
        { kind: "rename-parent", pick: 0, to: 0 },
      ],
    ],
    events: [upgrade(1, true), touch, secondOwner(0)],
  },
  "an edit after a rollback outlasts the pre in which its late step waits": {
    changes: [
      [
        { kind: "late", pick: 0, to: 1 },
        { kind: "rename", pick: 0, to: 1 },
      ],
    ],
    events: [upgrade(1), upgrade(-1), set("old", "patch", 0), upgrade(1)],
  },
  "a value that is computed in place and then dropped comes back computed once": {
    changes: [[], [{ kind: "recompute", pick: 0, to: 5 }], [], [{ kind: "abandon", pick: 3, to: 0 }]],
    events: [upgrade(3, true), upgrade(1), upgrade(-1)],
  },
  "an edit to one source of an object keeps the fields of another that has gone": {
    changes: [[{ kind: "keepOld", to: 5, pick: 0 }], [{ kind: "rename-parent", to: 2, pick: 3 }]],
    events: [upgrade(2, true), { do: "touch", client: "new", how: "update", pick: 3 }, set("old", "patch", 0)],
  },
  "a set keeps both values where a user has written its source and its result": {
    changes: [[{ kind: "set", pick: 0, to: 2 }], [{ kind: "rename", pick: 1, to: 1 }]],
    events: [
      { do: "remove", client: "new", how: "patch", pick: 4 },
      upgrade(3, true),
      set("new", "patch", 2),
      { do: "set", client: "other", how: "patch", pick: 4 },
    ],
  },
  "a copy goes when its condition turns after a rollback": {
    changes: [[{ kind: "move-when", pick: 0, to: 5 }]],
    events: [
      upgrade(1),
      upgrade(-1, true),
      { do: "touch", client: "new", how: "patch", pick: 4 },
      set("new", "patch", 0),
      upgrade(1),
      secondOwner(0),
    ],
  },
  "a fence names an object's fields in one order, whether the chart or the server has given them": {
    changes: [[{ kind: "rename-parent", pick: 0, to: 4 }], [{ kind: "add", pick: 5, to: 2 }]],
    events: [secondOwner(0), upgrade(1), upgrade(1)],
    isOpen: true,
  },
  "an edit in the middle of a chain of unknown fields outlasts the upgrade that follows a cut one": {
    changes: [[{ kind: "rename", pick: 0, to: 1 }], [{ kind: "rename", pick: 3, to: 2 }]],
    events: [upgrade(1, true), set("new", "patch", 3), upgrade(1)],
    isUntyped: true,
  },
  "an edit after a cut upgrade beats the backup, in a rollback to a release that was skipped": {
    changes: [[{ kind: "rename", pick: 0, to: 1 }], [{ kind: "one-way", pick: 3, to: 2 }]],
    events: [upgrade(2, true), set("old", "patch", 0), upgrade(-1)],
  },
};
