/** kubectl and Flux's Kustomizations know no hooks. For them, the hooks become ordinary manifests, applied before and after the rest. */
import { hookedCrds, hookEvents, objectsIn, type Rendered } from "../helm/manifest.js";
import { filesHeldBy } from "../helm/payload.js";
import type { HookJob } from "../job/hook-job.js";
import { InputError } from "../model/input-error.js";
import { digest, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOfHook } from "../workloads/jobs.js";
import { substitutable, unsubstituted } from "./substitution.js";

export interface Stages {
  /** What both Jobs need: permissions, code and files. */
  support: KubeObject[];
  pre: KubeObject[];
  main: Rendered[];
  post: KubeObject[];
}

type Source = { configMap?: { name: string }; secret?: { name: string } };

interface Pod {
  containers: [{ env: { name: string; value?: string }[] }];
  volumes: { name: string; projected?: { sources: Source[] } }[];
}

const DELETE_JOBS = { apiGroups: ["batch"], resources: ["jobs"], verbs: ["delete"] };

/** Takes manifests that have the library chart's hooks. Those of a rollback, an uninstall and a test are left out. */
export function inStages(documents: Rendered[]): Stages {
  const isHook = (object: KubeObject): boolean => isOfHook(object) && hookEvents(object) !== "";
  const parsed = documents.map((document) => ({ document, objects: objectsIn(document) }));
  const main = parsed.flatMap(({ document, objects }) =>
    objects.some(isHook)
      ? objects.filter((one) => !isHook(one)).map((one) => ({ text: stringifyJson(one) }))
      : document,
  );
  const all = parsed.flatMap(({ objects }) => objects);
  const hooks = all.filter((object) => isHook(object) && hookEvents(object).includes("-upgrade")).map(asManifest);
  const jobs = hooks.filter(({ kind }) => kind === "Job");
  const support = hooks.filter(({ kind }) => kind !== "Job").map(asSupport);
  const [pre, post] = ["pre", "post"].map((role) => jobs.filter((job) => factsOf(job).role === role)) as [
    KubeObject[],
    KubeObject[],
  ];
  if (pre.length === 0)
    throw new InputError("the manifests hold no CRD, so they need no crdlift: apply them as they are");
  const shared = { version: digest(hooks), crds: hookedCrds(main) };
  for (const job of pre) support.push(...joinUp(job, post, support, shared));
  // The first apply needs the namespace too. It stays among the rest, whose pruning would otherwise take it.
  const namespaces = all.filter(
    ({ kind, metadata }) => kind === "Namespace" && metadata.name === pre[0]?.metadata.namespace,
  );
  return { support: [...namespaces.map(neverPruned), ...support], pre, main, post };
}

/** Makes one hook's two Jobs work with no deployer to order and replace them. Gives the Secrets that they now also need. */
function joinUp(
  pre: KubeObject,
  posts: KubeObject[],
  support: KubeObject[],
  shared: { version: string; crds: string[] },
): KubeObject[] {
  const family = pre.metadata.name.replace(/-pre$/, "");
  const post = posts.find((job) => factsOf(job).after === factsOf(pre).name);
  const held = sourcesOf(pre).map(({ configMap, secret }) => (configMap ?? secret)?.name);
  const holders = support.filter(
    ({ kind, metadata }) => ["ConfigMap", "Secret"].includes(kind) && held.includes(metadata.name),
  );
  const { namespace, labels } = pre.metadata;
  const secrets = substitutable(filesHeldBy(holders), { name: `${family}-variables`, namespace, labels });
  // A Job can't be changed, so its name changes with all that it runs.
  const nameFor = (role: string): string =>
    `${`${family}-${role}`.slice(0, 54).replace(/-$/, "")}-${shared.version.slice(0, 8)}`;
  for (const job of post ? [pre, post] : [pre]) {
    const facts = factsOf(job);
    job.metadata.name = nameFor(facts.role);
    const own = job === pre ? { crds: shared.crds } : { after: nameFor("pre") };
    variableOf(job).value = stringifyJson({ ...facts, name: job.metadata.name, family, ...own });
    sourcesOf(job).push(...secrets.map(({ metadata: { name } }) => ({ secret: { name } })));
  }
  return secrets;
}

const podOf = (job: KubeObject): Pod => valueAt(job, ["spec", "template", "spec"]) as unknown as Pod;
const sourcesOf = (job: KubeObject): Source[] =>
  podOf(job).volumes.find(({ name }) => name === "payload")?.projected?.sources ?? [];
const variableOf = (job: KubeObject): { value?: string } =>
  podOf(job).containers[0].env.find(({ name }) => name === "CRDLIFT_JOB") ?? {};
const factsOf = (job: KubeObject): HookJob => JSON.parse(variableOf(job).value ?? "{}") as HookJob;

function asManifest(object: KubeObject): KubeObject {
  const entries = Object.entries(object.metadata.annotations ?? {});
  const kept = entries.filter(([key]) => !/^(?:helm\.sh|argocd\.argoproj\.io)\/hook/.test(key));
  return {
    ...object,
    metadata: { ...object.metadata, annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined },
  };
}

function asSupport(object: KubeObject): KubeObject {
  if (object.kind === "Role") return { ...object, rules: [...(object.rules as object[]), DELETE_JOBS] } as KubeObject;
  return ["ConfigMap", "Secret"].includes(object.kind) ? unsubstituted(object) : object;
}

function neverPruned(object: KubeObject): KubeObject {
  const flux = { "kustomize.toolkit.fluxcd.io/prune": "disabled", "kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent" };
  return { ...object, metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...flux } } };
}
