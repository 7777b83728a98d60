import pMap from "p-map";
import type { Request } from "../cluster/request.js";
import { isApiError, UnreachableError } from "../cluster/errors.js";
import { CONFIG_MAPS, crdPath, pathOf, resourceOf } from "../cluster/paths.js";
import { admissionFor, isAdmissionDenial } from "../model/admission.js";
import { readableVersion, schemaOf, versionNamed, type Crd, type Schema } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import type { Json, JsonObject } from "../model/json.js";
import { objectName, type KubeObject } from "../model/kube.js";
import { inEachCrd } from "./each-crd.js";
import { excerpt, type Evidence } from "./evidence.js";
import { readWebhooks } from "./read/webhooks.js";

interface Trial {
  crd?: string;
  /** Absent for a create, whose made-up object a webhook may rightly deny. */
  object?: string;
  request: Request;
}

const NEW = { generateName: "crdlift-doctor-" };

/** Only a write makes admission answer, so one object of each kind is written as a dry run. */
export async function writeRejected(evidence: Evidence): Promise<Finding[]> {
  const { namespace } = evidence.scope;
  const trials: Trial[] = namespace
    ? [{ request: { method: "POST", path: pathOf(CONFIG_MAPS, { namespace }), body: { metadata: NEW } } }]
    : [];
  await evidence.optional(inEachCrd(evidence, async (crd) => (trials.push(...(await trialsOf(evidence, crd))), [])));
  return (await pMap(trials, (trial) => attempt(evidence, trial), { concurrency: 8 })).flat();
}

async function trialsOf(evidence: Evidence, { metadata: { name: crd }, spec }: Crd): Promise<Trial[]> {
  const version = readableVersion(spec)?.name;
  if (version === undefined) return [];
  const resource = resourceOf(spec, version);
  const isNamespaced = spec.scope === "Namespaced";
  const webhooks = (await evidence.optional(readWebhooks(evidence))) ?? [];
  const { mutating, validating } = admissionFor(webhooks, spec.group, spec.names.plural);
  const isGuarded = mutating.length + validating.length > 0;
  const namespace = isNamespaced && !isGuarded ? evidence.scope.namespace : undefined;
  const { items } = await evidence.cluster.request<{ items: KubeObject[] | null }>({
    path: pathOf(resource, { namespace }),
    query: { limit: 1 },
    metadataOnly: "list",
  });
  const [first] = items ?? [];
  if (first) {
    const path = pathOf(resource, first.metadata);
    return [{ crd, object: objectName(first), request: { method: "PATCH", patch: "merge", path, body: {} } }];
  }
  const whole = isGuarded ? await evidence.optional(evidence.cluster.get<Crd>(crdPath(crd))) : undefined;
  const served = whole && versionNamed(whole.spec, version);
  if (!served) return [];
  const head = { apiVersion: `${spec.group}/${version}`, kind: spec.names.kind, metadata: NEW };
  const path = pathOf(resource, { namespace: isNamespaced ? (evidence.scope.namespace ?? "default") : undefined });
  return [{ crd, request: { method: "POST", path, body: { ...(leastOf(schemaOf(served)) as JsonObject), ...head } } }];
}

/** A validating webhook is called only for an object that passes the schema. This one mostly does. */
function leastOf({ type, default: fallback, enum: allowed, required = [], properties, ...bounds }: Schema): Json {
  if (fallback !== undefined || allowed?.length) return fallback ?? allowed?.[0] ?? null;
  if (type === "object") return Object.fromEntries(required.map((key) => [key, leastOf(properties?.[key] ?? {})]));
  if (type === "array") return bounds.minItems ? [leastOf(bounds.items ?? {})] : [];
  if (type === "string") return "a".repeat(Math.min(Number(bounds.minLength ?? 1), 253));
  return type === "boolean" ? false : (bounds.minimum ?? 1);
}

async function attempt(evidence: Evidence, { crd, object, request }: Trial): Promise<Finding[]> {
  const common = { code: "write-rejected", crd, object };
  const lead = object ? "can't be written" : `${crd ? "no object" : "no ConfigMap"} can be created`;
  const remedy =
    "Get that webhook to answer: see its pods, its certificate, and whether the API server can reach its port.";
  try {
    // The server gives up on a silent webhook before an urgent request does on the server.
    await evidence.cluster.text({ ...request, query: { dryRun: "All", timeout: "4s" }, urgent: true });
  } catch (error) {
    if (!isApiError(error) && !(error instanceof UnreachableError)) throw error;
    const message = `${lead}: ${excerpt(error.message, 700)}`;
    if (/ cannot \w+ resource "/.test(error.message)) {
      evidence.gaps.add("no permission to dry-run every write, so not all of admission was tried");
      return [];
    }
    if (!isApiError(error) || error.code >= 500) return [{ ...common, severity: "error", message, remedy }];
    if (object && (isAdmissionDenial(error.message) || error.code === 422))
      return [{ ...common, severity: "warning", message, remedy: "Its operator's own writes may be refused too." }];
  }
  evidence.tried.add("dry runs of writes");
  return [];
}
