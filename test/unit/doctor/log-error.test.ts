import { expect, test } from "@jest/globals";
import { errorIn } from "../../../hooks/src/workloads/log-error.js";

const routine = Array.from({ length: 60 }, (_, i) => `synced ${i}`);

test.each<[string, string[], string | undefined]>([
  [
    "clean-up follows",
    ["ERROR: no kernel headers", "Stopping a", "Unloading b", "Unmounting c"],
    "ERROR: no kernel headers",
  ],
  [
    "clean-up follows plain words",
    ["GPU has fallen off the bus", "Stopping a", "Exiting"],
    "GPU has fallen off the bus",
  ],
  [
    "a stack follows",
    ["panic: nil map", "", "goroutine 1 [running]:", "main.main()", "\t/main.go:3 +0x1"],
    "panic: nil map",
  ],
  ["a stack comes first", ["Traceback (most recent call last):", '  File "a.py"', "KeyError: 'x'"], "KeyError: 'x'"],
  ["one was survived", ["error: lost the lease", ...routine, "no disk is left"], "no disk is left"],
  [
    "an info line has the word",
    ["E0101 00:00:00 bad config", 'level=info msg="errors so far: 1 error"'],
    "E0101 00:00:00 bad config",
  ],
  [
    "a failure takes several lines",
    ["ERROR: no gcc", "ERROR: build failed", "ERROR: see the log"],
    "ERROR: no gcc … ERROR: see the log",
  ],
  ["it is in colour, with CRLF", ["\x1b[31mError: denied\x1b[0m\r", "bye\r"], "Error: denied"],
  ["it is empty", [""], undefined],
])("a log's error is found when %s", (_, lines, error) => expect(errorIn(lines.join("\n"))).toBe(error));

test("a long structured line keeps its error", () => {
  const line = JSON.stringify({
    level: "error",
    context: "x".repeat(500),
    error: "no token",
    stacktrace: "y".repeat(500),
  });
  expect(errorIn(line)).toMatch(/^.{1,310}"error":"no token"}$/);
});

test("zap's error is kept, and its errorVerbose left out", () => {
  const errorVerbose = `no token\n${"main.reconcile\n\t/workspace/main.go:12\n".repeat(100)}`;
  const fields = JSON.stringify({ error: "no token", errorVerbose });
  expect(errorIn(`2026-01-01T00:00:00Z\tERROR\tReconciler error\t${fields}`)).toMatch(/error\t{"error":"no token"}$/);
});
