import { afterEach, expect, jest, test } from "@jest/globals";
import { ApiError } from "../../../hooks/src/cluster/errors.js";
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

test("an unknown field is put down to a late server only for a CRD that has just been written", () => {
  jest.useFakeTimers();
  const swaps = new SchemaSwaps();
  swaps.begin("widgets.example.com");
  const isLate = (plural: string, message: string) =>
    swaps.isLate(`/apis/example.com/v1/${plural}/w`, new ApiError(422, { message }));
  const unknown = 'strict decoding error: unknown field "spec.b"';
  expect([isLate("widgets", unknown), isLate("widgets", ".spec.b: field not declared in schema")]).toEqual([
    true,
    true,
  ]);
  expect([isLate("gadgets", unknown), isLate("widgets", "spec.b: Required value")]).toEqual([false, false]);
  jest.advanceTimersByTime(16_000);
  expect(isLate("widgets", unknown)).toBe(false);
});
