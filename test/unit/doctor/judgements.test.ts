import { expect, test } from "@jest/globals";
import { complaintOf } from "../../../hooks/src/doctor/conditions.js";
import { repeatedIn } from "../../../hooks/src/doctor/error-repeated.js";
import { gpuNodeSkipped } from "../../../hooks/src/doctor/gpu-node-skipped.js";
import { troubleOf } from "../../../hooks/src/workloads/pod-trouble.js";

const now = Date.parse("2026-01-01T01:00:00Z");

test.each([
  ["error", { type: "NotReady", status: "True" }],
  ["error", { type: "Ready", status: "False", reason: "Progressing", lastTransitionTime: "2026-01-01T00:00:00Z" }],
  ["warning", { type: "Ready", status: "False", reason: "Progressing", lastTransitionTime: "2026-01-01T00:59:00Z" }],
  [undefined, { type: "Ready", status: "False", reason: "Suspended" }],
  [undefined, { type: "Progressing", status: "False" }],
  ["warning", { type: "Ready", status: "True", reason: "NoGPUNodes" }],
  [undefined, { type: "Ready", status: "True", reason: "NoErrors" }],
  ["warning", { type: "Licensed", status: "False", reason: "Unpaid", lastTransitionTime: "2026-01-01T00:00:00Z" }],
  [undefined, { type: "Licensed", status: "False", reason: "Unpaid", lastTransitionTime: "2026-01-01T00:59:00Z" }],
  ["error", { type: "Licensed", status: "False", reason: "CheckFailed" }],
  ["error", { type: "Progressing", status: "True", reason: "Retrying" }],
  [undefined, { type: "Paused", status: "False" }],
  [undefined, { type: "Degraded", status: "False", reason: "NoFailures" }],
  [undefined, { type: 7, status: {} }],
])("the severity is %s for the condition %j", (severity, condition) => {
  expect(complaintOf({ status: { conditions: [condition] } }, now)?.severity).toBe(severity);
});

test.each([
  [3, "E0101 00:59:0N.000000 1 a.go:1] sync of item-N failed"],
  [3, '{"level":"error","ts":"2026-01-01T00:59:0NZ","msg":"Reconciler error","reconcileID":"aN-b"}'],
  [undefined, '{"level":"error","ts":"2026-01-01T00:10:0NZ","msg":"Reconciler error"}'],
  [undefined, '{"level":"error","error":"the object has been modified"}'],
  [undefined, '{"level":"info","msg":"no error"}'],
])("%s repeats are counted in three lines like %s", (times, line) => {
  expect(repeatedIn(["1", "2", "3"].map((n) => line.replaceAll("N", n)).join("\n"), now)?.times).toBe(times);
});

test.each([
  ["has the frontEnd.phase reconciling", "2026-01-01T00:00:00Z"],
  [undefined, "2026-01-01T00:59:00Z"],
])("the complaint is %s about a part that is still reconciling, of an object made at %s", (text, creationTimestamp) => {
  const status = { frontEnd: { phase: "reconciling" }, backEnd: { phase: "running" } };
  expect(complaintOf({ metadata: { creationTimestamp }, status }, now)?.text).toBe(text);
});

const daemonSet = (name: string, nodeSelector: object) => ({
  metadata: { name },
  spec: { template: { spec: { nodeSelector, containers: [] } } },
});
const [pluginA, pluginB] = ["a", "b"].map((pool) => daemonSet(`nvidia-device-plugin-${pool}`, { pool }));

test.each([
  [[], "one of two pools takes it", [pluginA, pluginB], { pool: "b" }],
  [["error"], "neither pool takes it", [pluginA, pluginB], { pool: "c" }],
  [["warning"], "it opts out", [pluginA], { "nvidia.com/gpu.deploy.operands": "false" }],
  [["warning"], "only the driver skips it", [pluginA, daemonSet("nvidia-driver", { os: "x" })], { pool: "a" }],
  [[], "only the MIG manager skips it", [pluginA, daemonSet("nvidia-mig-manager", { mig: "true" })], { pool: "a" }],
])("a GPU node gets %j when %s", (severities, _, daemonSets, labels) => {
  const nodes = [{ metadata: { name: "n", labels: { "nvidia.com/gpu.present": "true", ...labels } } }];
  expect(gpuNodeSkipped({ daemonSets, nodes, pods: [] }).map(({ severity }) => severity)).toEqual(severities);
});

test.each([
  ["ContainerCreating", /lacks the runtime handler "nvidia"/],
  ["CrashLoopBackOff", /main exited with 1/],
])("with an old exit and a sandbox event, a container in %s is blamed on the later", (reason, text) => {
  const main = { name: "main", state: { waiting: { reason } }, lastState: { terminated: { exitCode: 1 } } };
  const pod = { metadata: {}, spec: { containers: [] }, status: { containerStatuses: [main] } };
  const warnings = [{ reason: "FailedCreatePodSandBox", message: 'no runtime for "nvidia" is configured' }];
  expect(troubleOf(pod, { now, warnings }).text).toMatch(text);
});
