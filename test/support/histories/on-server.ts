import { Writable } from "node:stream";
import { ignoring } from "../../../hooks/src/cluster/errors.js";
import { readableVersion } from "../../../hooks/src/model/crd.js";
import { newHistory } from "../../../hooks/src/model/run-history.js";
import { prepareRelease } from "../../../hooks/src/plan/prepare.js";
import { Progress } from "../../../hooks/src/report/progress.js";
import { lookUp } from "../../../hooks/src/run/observe/lookup.js";
import { Upgrade } from "../../../hooks/src/run/operations/upgrade.js";
import { Run } from "../../../hooks/src/run/run.js";
import type { Widgets } from "../widgets.js";
import type { World } from "./history.js";
import { releaseOf } from "./releases.js";

/** The whole engine against the real API server. It runs in this process, as a history has dozens of runs. */
export function onServer(w: Widgets): World {
  const { api, group, namespace } = w;
  const resourceVersions = async () => {
    const [crd, object] = await Promise.all([w.live(), read()]);
    return [crd?.metadata.resourceVersion, object?.metadata.resourceVersion].join();
  };
  const read = async (version?: string) => {
    const crd = version === undefined && (await w.live());
    return w.get("w", crd ? readableVersion(crd.spec)!.name : version);
  };
  return {
    group,
    read,
    async ship({ shape, release, version, phase, rollback }) {
      const me = { namespace, release, chart: "widgets", appVersion: `${version + 1}.0.0` };
      const context = {
        cluster: api,
        settings: { me, phase, rollback, allow: [], waitFor: [], settleMs: 0, concurrency: 4 },
        progress: new Progress(new Writable({ write: (_chunk, _encoding, done) => done() })),
        deadline: Date.now() + 240_000,
        stop: () => undefined,
        history: newHistory(),
        findings: [],
      };
      const before = await resourceVersions();
      const upgrade = new Upgrade(context, await lookUp(context), prepareRelease(releaseOf(shape, group)));
      const { status, findings } = await new Run(context, upgrade).run();
      if (status === "failed") throw new Error(`the run failed: ${JSON.stringify(findings)}`);
      return {
        isRefused: status === "refused",
        wrote: status === "done" || before !== (await resourceVersions()),
        findings,
      };
    },
    async write(how, version, object, subresource) {
      const path = [w.path("w", version), subresource].filter(Boolean).join("/");
      const query = { fieldManager: how, fieldValidation: "Strict" };
      const { apiVersion, kind, metadata, spec, status } = object;
      const parts = subresource
        ? { "/status": status ?? {} }
        : { "/spec": spec, "/metadata/labels": metadata.labels ?? {} };
      const patch = Object.entries(parts).map(([at, value]) => ({ op: "add", path: at, value }));
      const send = {
        apply: () =>
          api.apply(path, { apiVersion, kind, metadata: { name: "w", labels: metadata.labels }, spec }, query),
        patch: () => api.request({ method: "PATCH", patch: "json", path, query, body: patch }),
        update: () => api.request({ method: "PUT", path, query, body: object }),
      }[how];
      return (await send().catch(ignoring(400, 422, 500))) !== undefined;
    },
  };
}
