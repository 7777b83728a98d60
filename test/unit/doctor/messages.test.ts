import { expect, test } from "@jest/globals";
import { severityOfComplaint } from "../../../hooks/src/doctor/complaint.js";
import { complaintsIn } from "../../../hooks/src/doctor/crd-missing.js";
import { causeOf } from "../../../hooks/src/doctor/image-unavailable.js";

const [group, version, kind] = ["nvidia.com", "v1alpha1", "NVIDIADriver"];
const NOT_FOUND = "the server could not find the requested resource";

test.each([
  [`no matches for kind "${kind}" in version "${group}/${version}"`, { group, version, kind }],
  [`{"error":"no matches for kind \\"${kind}\\" in group \\"${group}\\""}`, { group, kind }],
  [`failed to list *${version}.${kind}: ${NOT_FOUND} (get nvidiadrivers.${group})`, { group, version, kind }],
  [`${NOT_FOUND} (get nvidiadrivers.${group})`, { group, plural: "nvidiadrivers" }],
  [`unable to retrieve the complete list of server APIs: ${group}/${version}: ${NOT_FOUND}`, { group, version }],
  [`if kind is a CRD, it should be installed before calling Start\t{"kind": "${kind}.${group}"}`, { group, kind }],
  [`timed out waiting for cache to be synced for Kind *${version}.${kind}`, { version, kind }],
])("the missing kind is read from: %s", (line, wanted) => {
  expect(complaintsIn(`starting\n${line}\n`)).toEqual([{ wanted, times: 1 }]);
});

test("one lack in several wordings is one complaint", () => {
  const log = `cache to be synced for Kind *${version}.${kind}\nno matches for kind "${kind}" in version "${group}/${version}"`;
  expect(complaintsIn(log)).toEqual([{ wanted: { group, version, kind }, times: 2 }]);
});

test.each([
  ["manifest for example.com/denied:403 not found: manifest unknown", "no such tag"],
  ["unexpected status from HEAD request to https://example.com/v2/denied/manifests/403: 404 Not Found", "no such tag"],
  [
    "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
    "credentials are missing or",
  ],
  ["no basic auth credentials", "credentials are missing or"],
  [
    "pull access denied, repository does not exist or may require authorization",
    "unless the repository's name is wrong",
  ],
  ["code = NotFound desc = no match for platform in manifest: not found", "architecture"],
  ["429 Too Many Requests - Server message: toomanyrequests", "rate-limited"],
  ["x509: certificate signed by unknown authority", "does not trust"],
  ["dial tcp: lookup example.com: no such host", "can't reach"],
])("a pull's failure is told from: %s", (message, cause) => {
  expect(causeOf(message, "example.com/denied:403")?.cause).toContain(cause);
});

test.each([
  { ready: "True", restartCount: 0, minutesAgo: 0, times: 1, severity: "warning" },
  { ready: "True", restartCount: 1, minutesAgo: 0, times: 2, severity: "warning" },
  { ready: "True", restartCount: 5, minutesAgo: 600, times: 2, severity: "warning" },
  { ready: "True", restartCount: 0, minutesAgo: 0, times: 2, severity: "error" },
  { ready: "True", restartCount: 1, minutesAgo: 0, times: 3, severity: "error" },
  { ready: "True", restartCount: 5, minutesAgo: 1, times: 1, severity: "error" },
  { ready: "False", restartCount: 0, minutesAgo: 0, times: 1, severity: "error" },
])("a complaint that comes once at each start of a healthy pod is no error: %j", (one) => {
  const { ready, restartCount, minutesAgo, times, severity } = one;
  const lastState = restartCount > 0 ? { terminated: { exitCode: 1 } } : {};
  const status = { conditions: [{ type: "Ready", status: ready }], containerStatuses: [{ restartCount, lastState }] };
  expect(severityOfComplaint({ ageMs: () => minutesAgo * 60_000 }, { status }, times)).toBe(severity);
});
