import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { crdWith } from "../crd.js";
import { writeChart, type ChartSpec } from "../helm-charts.js";
import { selfSigned } from "./certificate.js";

export type Version = "v1" | "v2";

/** How a release comes by its conversion webhook. */
export type Webhook =
  | "none"
  /** The CRD names it, but the program has no `/convert`: Kueue 0.14. */
  | "named"
  /** The program injects its CA into the CRD's stanza, and is not ready before: Kueue 0.16. */
  | "injected"
  /** The CRD has the CA, and each release has another. */
  | "shipped"
  /** The chart calls `genCA`, so each render has another: opentelemetry-operator. */
  | "generated"
  /** The CRD has no stanza, and the program adds it. */
  | "added";

export interface GadgetRelease {
  number: number;
  /** The last is stored, and is the one that the program uses. */
  versions: Version[];
  unserved?: Version;
  webhook: Webhook;
  files?: ChartSpec["files"];
}

const integer = { type: "integer" };
const SPECS = {
  v1: {
    properties: { size: integer, tier: { type: "string", default: "standard" } },
    // Kueue has one like it. A converted object gets no default, so the rule fails on one that is stored as v2.
    "x-kubernetes-validations": [{ rule: "self.tier == oldSelf.tier", message: "tier is immutable" }],
  },
  v2: { properties: { replicas: integer, zones: integer } },
};

const program = readFileSync(join(import.meta.dirname, "operator.mjs"), "utf8");
const documents = (...objects: object[]): string =>
  objects.map((object) => stringify(object, { aliasDuplicateObjects: false, lineWidth: 0 })).join("---\n");

/** The charts of one operator, which know nothing of crdlift. Its group and its namespace are named for `id`. */
export class GadgetCharts {
  readonly group: string;
  readonly crd: string;
  private readonly host: string;
  private lasting?: ReturnType<typeof selfSigned>;

  constructor(readonly id: string) {
    this.group = `${id}.example.com`;
    this.crd = `gadgets.${this.group}`;
    this.host = `webhook.${id}.svc`;
  }

  /** The lab runs it on Node, and a test can make it fail without touching the hooks' image. */
  image(release: number): string {
    return `${this.id}/node:${release}`;
  }

  gadget(name: string, version: Version, spec: object) {
    return { apiVersion: `${this.group}/${version}`, kind: "Gadget", metadata: { name }, spec };
  }

  write(release: GadgetRelease): string {
    const { number, webhook } = release;
    // With a Secret of its own, an old pod keeps its certificate until it ends.
    const secret = webhook === "shipped" ? `certificate-${number}` : "certificate";
    const { preamble, data } = this.certificate(webhook);
    const certificate = { apiVersion: "v1", kind: "Secret", metadata: { name: secret }, data };
    const files = {
      "templates/crd.yaml": preamble + documents(this.definition(release, data["ca.crt"]), certificate),
      "templates/rbac.yaml": documents(...this.permissions()),
      "templates/operator.yaml": documents(...this.workload(release, secret)),
      ...release.files,
    };
    return writeChart({ name: "gadgets", version: `${number}.0.0`, crdlift: false, files });
  }

  private certificate(webhook: Webhook) {
    if (webhook === "generated") {
      const preamble = `{{- $ca := genCA "gadgets" 1 }}\n{{- $tls := genSignedCert "gadgets" nil (list "${this.host}") 1 $ca }}\n`;
      const encoded = (value: string) => `{{ b64enc ${value} }}`;
      return {
        preamble,
        data: { "ca.crt": encoded("$ca.Cert"), "tls.crt": encoded("$tls.Cert"), "tls.key": encoded("$tls.Key") },
      };
    }
    const { cert, key } = webhook === "shipped" ? selfSigned(this.host) : (this.lasting ??= selfSigned(this.host));
    return { preamble: "", data: { "ca.crt": btoa(cert), "tls.crt": btoa(cert), "tls.key": btoa(key) } };
  }

  private definition({ number, versions, unserved, webhook }: GadgetRelease, ca: string) {
    const service = { namespace: "{{ .Release.Namespace }}", name: "webhook", path: "/convert" };
    const clientConfig = { service, ...(["shipped", "generated"].includes(webhook) && { caBundle: ca }) };
    const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    const crd = crdWith({}, "Gadget", this.group, versions, ["none", "added"].includes(webhook) ? {} : { conversion });
    for (const version of crd.spec.versions) {
      const spec = { type: "object", ...structuredClone(SPECS[version.name as Version]) };
      // As in any real release, the schema changes too.
      for (let release = 2; release <= number; release++) spec.properties[`since${release}`] = integer;
      version.schema.openAPIV3Schema = { type: "object", properties: { spec } };
      version.served = version.name !== unserved;
    }
    return crd;
  }

  private permissions(): object[] {
    const apiGroup = "rbac.authorization.k8s.io";
    const head = (kind: string) => ({ apiVersion: `${apiGroup}/v1`, kind, metadata: { name: this.id } });
    const verbs = ["get", "list", "watch", "update", "patch"];
    const rules = [
      { apiGroups: [this.group], resources: ["gadgets"], verbs },
      { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"], verbs },
    ];
    return [
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "operator" } },
      { ...head("ClusterRole"), rules },
      {
        ...head("ClusterRoleBinding"),
        roleRef: { apiGroup, kind: "ClusterRole", name: this.id },
        subjects: [{ kind: "ServiceAccount", name: "operator", namespace: this.id }],
      },
    ];
  }

  private workload({ number, versions, webhook }: GadgetRelease, secretName: string): object[] {
    const labels = { app: "operator" };
    const env = {
      RELEASE: String(number),
      GROUP: this.group,
      VERSION: versions.at(-1),
      WEBHOOK: webhook,
      NAMESPACE: this.id,
      CERTIFICATES: "/certificates",
    };
    const container = {
      name: "operator",
      image: this.image(number),
      command: ["node", "/program/operator.mjs"],
      env: Object.entries(env).map(([name, value]) => ({ name, value })),
      readinessProbe: { httpGet: { port: 8081 }, periodSeconds: 2, timeoutSeconds: 5 },
      volumeMounts: ["program", "certificates"].map((name) => ({ name, mountPath: `/${name}` })),
    };
    const volumes = [
      { name: "program", configMap: { name: "program" } },
      { name: "certificates", secret: { secretName } },
    ];
    const template = {
      metadata: { labels },
      spec: { serviceAccountName: "operator", containers: [container], volumes },
    };
    const service = { selector: labels, ports: [{ port: 443, targetPort: 9443 }] };
    return [
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "program" }, data: { "operator.mjs": program } },
      { apiVersion: "v1", kind: "Service", metadata: { name: "webhook" }, spec: service },
      {
        apiVersion: "apps/v1",
        kind: "Deployment",
        metadata: { name: "operator" },
        spec: { selector: { matchLabels: labels }, template },
      },
    ];
  }
}
