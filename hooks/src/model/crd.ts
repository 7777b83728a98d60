import type { Json, JsonObject } from "./json.js";
import type { Condition, ManagedFieldsEntry, Metadata } from "./kube.js";
import { valueAt } from "./path.js";

export type CelRule = {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: string;
  fieldPath?: string;
  optionalOldSelf?: boolean;
};

/** One node of a structural schema. */
export type Schema = {
  type?: string;
  description?: string;
  title?: string;
  example?: Json;
  externalDocs?: JsonObject;
  default?: Json;
  nullable?: boolean;
  enum?: Json[];
  format?: string;
  pattern?: string;
  minimum?: number | bigint;
  maximum?: number | bigint;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number | bigint;
  minLength?: number | bigint;
  maxLength?: number | bigint;
  minItems?: number | bigint;
  maxItems?: number | bigint;
  uniqueItems?: boolean;
  minProperties?: number | bigint;
  maxProperties?: number | bigint;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-embedded-resource"?: boolean;
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-list-type"?: string;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-map-type"?: string;
  "x-kubernetes-validations"?: CelRule[];
};

export type CrdVersion = {
  name: string;
  served: boolean;
  storage: boolean;
  deprecated?: boolean;
  deprecationWarning?: string;
  schema?: { openAPIV3Schema?: Schema };
  subresources?: { status?: JsonObject; scale?: JsonObject };
  additionalPrinterColumns?: JsonObject[];
  selectableFields?: { jsonPath: string }[];
};

export type Conversion = {
  strategy: string;
  webhook?: {
    conversionReviewVersions?: string[];
    clientConfig?: {
      url?: string;
      caBundle?: string;
      service?: { namespace: string; name: string; path?: string; port?: number };
    };
  };
};

export type CrdSpec = {
  group: string;
  scope: string;
  names: {
    plural: string;
    kind: string;
    singular?: string;
    listKind?: string;
    shortNames?: string[];
    categories?: string[];
  };
  versions: CrdVersion[];
  conversion?: Conversion;
  preserveUnknownFields?: boolean;
};

export type Crd = {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: CrdSpec;
  status?: { storedVersions?: string[]; conditions?: Condition[] };
};

export function storageVersion(spec: CrdSpec): CrdVersion {
  const version = spec.versions.find(({ storage }) => storage);
  if (!version) throw new Error(`${spec.names.plural}.${spec.group} has no storage version`);
  return version;
}

export function versionNamed(spec: CrdSpec, name: string): CrdVersion | undefined {
  return spec.versions.find((version) => version.name === name);
}

/** The version to read objects through: the stored one hides no field and needs no conversion. */
export function readableVersion(spec: CrdSpec): CrdVersion | undefined {
  const served = spec.versions.filter((version) => version.served);
  return served.find(({ storage }) => storage) ?? served[0];
}

/** A version with no schema, left from `apiextensions.k8s.io/v1beta1`, keeps everything. */
export function schemaOf(version: CrdVersion): Schema {
  return version.schema?.openAPIV3Schema ?? { type: "object", "x-kubernetes-preserve-unknown-fields": true };
}

export function servedVersions({ versions }: CrdSpec): string[] {
  return versions.filter(({ served }) => served).map(({ name }) => name);
}

export const NO_CONVERSION: Conversion = { strategy: "None" };

export function namesWebhook({ conversion }: Pick<CrdSpec, "conversion">): boolean {
  return conversion?.strategy === "Webhook";
}

/** With one version there is nothing to convert. Charts name a webhook there that their operator may not even have. */
export function usesWebhook(spec: CrdSpec): boolean {
  return namesWebhook(spec) && spec.versions.length > 1;
}

/** `the Service team-a/webhook`, or its URL. */
export function describeWebhook({ conversion }: Pick<CrdSpec, "conversion">): string {
  const { service, url = "" } = conversion?.webhook?.clientConfig ?? {};
  return service ? `the Service ${service.namespace}/${service.name}` : url;
}

export function storedVersions({ spec, status }: Crd): string[] {
  return status?.storedVersions ?? [storageVersion(spec).name];
}

/** The entries of those, other than crdlift, that have written the CRD's versions, or else crdlift's own; the latest first. */
export function specWriters({ metadata }: Crd, ofCrdlift = false): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? [])
    .filter(
      ({ manager, fieldsV1 }) => (manager === "crdlift") === ofCrdlift && valueAt(fieldsV1, ["f:spec", "f:versions"]),
    )
    .sort((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
}
