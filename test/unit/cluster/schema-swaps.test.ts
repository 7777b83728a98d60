import { afterEach, expect, jest, test } from "@jest/globals";
import { SchemaSwaps } from "../../../hooks/src/cluster/schema-swaps.js";

afterEach(() => void jest.useRealTimers());

test("only the objects of a CRD that has just been written wait, and only for what is left of its swap", () => {
  jest.useFakeTimers();
  const swaps = new SchemaSwaps();
  swaps.begin("widgets.example.com");
  jest.advanceTimersByTime(200);
  swaps.begin("gadgets.example.com");
  const left = (path: string) => swaps.msLeftAt(`/apis/example.com/v1${path}`);
  expect(["/widgets", "/widgets/w/status", "/namespaces/apps/widgets/w"].map(left)).toEqual([300, 300, 300]);
  expect(["", "/gizmos", "/namespaces/widgets/gizmos"].map(left)).toEqual([0, 0, 0]);
  expect(swaps.msLeft()).toBe(500);
});
