import type { Cluster } from "../cluster/cluster.js";
import { isApiError } from "../cluster/errors.js";
import { versionNamed } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { writes, type CrdWrite, type Plan } from "../model/step.js";
import { storedVersions } from "../plan/course.js";
import type { RunContext } from "./context.js";
import { isNamespaceGone } from "./observe/owners.js";
import { mapFew } from "./pool.js";
import { missingRights } from "./rights.js";
import type { UpgradeBackup } from "./steps/backup.js";
import { crdRejected, sendCrd, shortened } from "./steps/write-crd.js";

/** Rule 1: whatever the server would refuse, in either phase, is found before anything is written. */
export async function preflight(
  context: RunContext,
  { steps, later }: Plan,
  backup: UpgradeBackup,
): Promise<Finding[]> {
  if (!steps.some(writes)) return [];
  const all = [...steps, ...later];
  const [rights, namespace] = await Promise.all([missingRights(context, all), namespaceMissing(context)]);
  if (rights.length > 0) return rights;
  const crdWrites = all.flatMap((step) => ("write" in step ? [step.write] : []));
  const names = [...new Set(crdWrites.map(({ name }) => name))];
  const rejections = await mapFew(
    names,
    (name) =>
      dryRun(
        context.cluster,
        crdWrites.filter((write) => write.name === name),
      ),
    4,
  );
  const scope = steps.find((step) => step.action === "backup")?.scope;
  return [...namespace, ...rejections.flat(), ...(scope ? await backup.checkSize(scope) : [])];
}

/** The last write first: a fault in it is the author's own, and a bridge would only echo it. */
export async function dryRun(cluster: Cluster, sequence: CrdWrite[]): Promise<Finding[]> {
  for (const write of new Set([...sequence.slice(-1), ...sequence.slice(0, 1)])) {
    try {
      await sendCrd(cluster, withStoredVersions(write), true);
    } catch (error) {
      if (isApiError(error, 400, 413, 422)) return [crdRejected(write.name, error)];
      if (isApiError(error, 403))
        return [{ code: "forbidden", severity: "error", crd: write.name, message: shortened(error.message) }];
      if (!isApiError(error, 404, 409)) throw error;
    }
  }
  return [];
}

/** The final CRD can be written only once `storedVersions` is trimmed, so it is tried with those versions left in. */
function withStoredVersions(write: CrdWrite): CrdWrite {
  const { live, spec } = write;
  const leaving = live ? storedVersions(live).filter((name) => !versionNamed(spec, name)) : [];
  const schema = { openAPIV3Schema: { type: "object" } };
  const stubs = leaving.map((name) => ({ name, served: false, storage: false, schema }));
  return stubs.length === 0 ? write : { ...write, spec: { ...spec, versions: [...spec.versions, ...stubs] } };
}

async function namespaceMissing({ cluster, settings: { me } }: RunContext): Promise<Finding[]> {
  if (!(await isNamespaceGone(cluster, me.namespace))) return [];
  const message = `the namespace ${me.namespace}, which holds the lock and the backups, is missing or being deleted`;
  return [{ code: "namespace-missing", severity: "error", message, remedy: "Create it, or pass another --namespace." }];
}
