import { ignoring, isApiError } from "../../cluster/errors.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import { LAST_APPLIED, toolOf } from "../../model/deployer.js";
import { withoutCollisions } from "../../model/field-set.js";
import type { Finding } from "../../model/finding.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import type { StepOf } from "../../model/step.js";
import { conditionsOf, meetsCondition } from "../../plan/carried.js";
import { Halt, type RunContext } from "../context.js";
import { objectPath } from "../observe/resources.js";
import { waitOnOperator } from "../wait.js";
import type { UpgradeBackup } from "./backup.js";
import { shortened } from "./write-crd.js";
import { ObjectWriter } from "./write-object.js";

type Apply = StepOf<"apply-resource">;

export async function applyResource(context: RunContext, step: Apply, backup: UpgradeBackup): Promise<void> {
  const { reference, manifest, manager, crd, object } = step;
  const attempt = async (): Promise<string | undefined> => {
    try {
      const live = await context.cluster.get(objectPath(reference));
      if (live?.metadata.deletionTimestamp) return `${object} is still being deleted`;
      if (live) await absorbDeployers(context, step, live);
      if (live) await finishMigration(context, step, backup);
      await context.cluster.apply(objectPath(reference), manifest, {
        fieldManager: manager,
        fieldValidation: "Strict",
      });
      return undefined;
    } catch (error) {
      // The operator's admission webhook may answer a little later than its pod turns ready.
      if (isApiError(error, 409) || (isApiError(error) && error.message.includes("failed calling webhook"))) {
        return `${object}: ${shortened(error.message)}`;
      }
      if (!isApiError(error, 400, 403, 404, 422)) throw error;
      const finding: Finding = {
        code: "resource-rejected",
        severity: "error",
        crd,
        object,
        message: shortened(error.message),
      };
      throw new Halt("refused", [finding]);
    }
  };
  await waitOnOperator(context, attempt, crd);
}

export async function waitForCondition(
  context: RunContext,
  { reference, condition, object, crd }: StepOf<"wait-condition">,
): Promise<void> {
  const probe = async (): Promise<string | undefined> => {
    const live = await context.cluster.get(objectPath(reference));
    if (meetsCondition(live, condition)) return undefined;
    const reason = conditionsOf(live).find(({ type }) => type === condition.split("=")[0])?.message;
    return `${object} is not ${condition}${reason ? `: ${shortened(reason)}` : ""}`;
  };
  await waitOnOperator(context, probe, crd);
}

/** An apply removes only what its own manager set. So that manager inherits what earlier deployers set. */
async function absorbDeployers(
  { cluster }: RunContext,
  { reference, manifest, manager }: Apply,
  live: KubeObject,
): Promise<void> {
  const { managedFields = [], resourceVersion, annotations } = live.metadata;
  const isEarlier = (entry: ManagedFieldsEntry): boolean =>
    toolOf(entry) !== undefined && !(entry.manager === manager && entry.operation === "Apply");
  if (!managedFields.some(isEarlier)) return;
  const inherited = managedFields.map((entry) =>
    isEarlier(entry) ? { ...entry, manager, operation: "Apply", apiVersion: manifest.apiVersion } : entry,
  );
  const metadata = {
    resourceVersion,
    managedFields: withoutCollisions(inherited),
    annotations: annotations?.[LAST_APPLIED] === undefined ? undefined : { [LAST_APPLIED]: null },
  };
  await cluster.mergePatch(objectPath(reference), { metadata });
}

/** Nobody owns a copied field until the move is finished, and until then no apply could remove it. */
async function finishMigration(
  { cluster }: RunContext,
  { course, reference, stage }: Apply,
  backup: UpgradeBackup,
): Promise<void> {
  const view = course?.view;
  if (!course || !view?.migrator || stage === "prepare" || course.standing.kind === "peer") return;
  const stored = await cluster
    .request({ path: pathOf(resourceOf(course.live.spec, view.version), reference) })
    .catch(ignoring(404));
  const pass = { course, revision: "finish", changesStatus: true } as const;
  if (stored) await new ObjectWriter(cluster, pass, view, backup).write(stored, false);
}
