import type { Course } from "../model/course.js";
import { schemaOf, versionNamed } from "../model/crd.js";
import { deployerOf } from "../model/deployer.js";
import { hasError } from "../model/finding.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import type { HelmRevision, ObjectReference, Observed } from "../model/observed.js";
import type { Settings } from "../model/settings.js";
import { describeReference, fateOf, isApplied, markedManifest, sameObject } from "./carried.js";
import { isSpent } from "./context.js";
import { judgeManifest } from "./judge.js";
import type { IsReplaced } from "./survey.js";

type Known = Pick<Observed, "self" | "resources" | "revisions">;

/** The carried objects that this run has yet to delete. */
export function leaving(
  { self, resources, revisions }: Known,
  spent: ReadonlySet<string>,
): Known["resources"]["recorded"] {
  return resources.departed
    .filter((resource) => fateOf(resource, self, revisions) === "delete-resource")
    .map(({ reference }) => reference)
    .filter((reference) => !isSpent(spent, "delete-resource", describeReference(reference)));
}

/** Rule 4's exception. It lapses once the object has had its turn, so the final CRD is made from what is really there. */
export function replacedIn(
  course: Course,
  known: Known,
  { phase, beforeHelm }: Settings,
  spent: ReadonlySet<string>,
): IsReplaced {
  const { self, resources, revisions } = known;
  const applying = resources.shipped.flatMap(({ object, reference, live }) =>
    reference && !isApplied(markedManifest(object, reference, self), live) ? [reference] : [],
  );
  const pending = applying.filter((reference) => !isSpent(spent, "apply-resource", describeReference(reference)));
  const carried = [...pending, ...leaving(known, spent)];
  const next = revisions?.at(-1)?.status.startsWith("pending") ? revisions.at(-1) : undefined;
  return (object) => {
    const reference = { apiVersion: object.apiVersion, kind: object.kind, ...object.metadata };
    if (carried.some((other) => sameObject(other, reference))) return true;
    const deployer = phase === "pre" || beforeHelm ? deployerOf(object.metadata, self) : undefined;
    if (!deployer?.ours || deployer.tool === "crdlift") return false;
    // What Argo CD, or a Helm that has yet to run, is about to send can't be seen from here. `post` judges it.
    return (
      deployer.tool === "Argo CD" ||
      beforeHelm === true ||
      (next !== undefined && helmReplaces(course, reference, next, revisions ?? []))
    );
  };
}

function helmReplaces(course: Course, object: ObjectReference, next: HelmRevision, all: HelmRevision[]): boolean {
  const isIt = (other: ObjectReference): boolean => sameObject(other, object, course.self.namespace);
  const templated = next.objects.find(isIt);
  if (templated === undefined) return all.at(-2)?.objects.some(isIt) ?? false;
  const manifest: KubeObject | undefined = templated.manifest;
  const version = versionNamed(course.shipped.crd.spec, splitApiVersion(templated.apiVersion).version);
  return manifest !== undefined && version !== undefined && !hasError(judgeManifest(manifest, schemaOf(version)));
}
