import { stringify } from "yaml";
import { operatorTemplate, Widgets, writeChart } from "../../support/helm-charts.js";

/**
 * A chart that knows nothing of crdlift, with the traits of cert-manager's, MetalLB's and Istio's: CRDs in templates,
 * behind a value, in a subchart and read from files/. Release 2 swaps a version, drops a field and a CRD, adds a field
 * and a kind, and templates resources that need them.
 */
export class Templated {
  readonly stores: Widgets;
  readonly pools: Widgets;
  readonly routes: Widgets;
  readonly probes: Widgets;

  constructor(id: string) {
    [this.stores, this.pools, this.routes, this.probes] = ["Store", "Pool", "Route", "Probe"].map(
      (kind) => new Widgets(id, kind),
    );
  }

  chart(release: 1 | 2, files: object = {}): string {
    const stores = this.stores.crd(release === 1 ? ["region", "legacy"] : ["region", "tier"]);
    if (release === 2)
      Object.assign(stores.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.region, { maxLength: 8 });
    const pools = this.pools.crd(["size"], [release === 1 ? "v1beta1" : "v1"]);
    const own = { region: "{{ .Values.region }}", ...(release === 2 && { tier: "gold" }) };
    return writeChart({
      name: "templated",
      version: `${release}.0.0`,
      crdlift: false,
      files: {
        "values.yaml": { crds: { enabled: false }, region: "north" },
        "templates/_helpers.tpl":
          '{{- define "labels" }}{version: {{ quote .Chart.Version }}, namespace: {{ .Release.Namespace }} }{{ end }}',
        "templates/crds/stores.yaml": gated(
          stringify(stores).replace("metadata:\n", 'metadata:\n  labels: {{ include "labels" . }}\n'),
        ),
        "templates/crds.yaml": gated('{{ .Files.Get "files/all.yaml" }}\n'),
        "files/all.yaml": (release === 1 ? this.routes : this.probes).crd(["path"]),
        "templates/operator.yaml": operatorTemplate(`operator:${release}`),
        "templates/own.yaml": `{{- if .Values.own }}\n${stringify(this.stores.object("own", own))}{{- end }}\n`,
        ...(release === 2 && { "templates/probe.yaml": gated(stringify(this.probes.object("own", { path: "/" }))) }),
        ...files,
      },
      subcharts: [
        {
          name: "pools",
          crdlift: false,
          files: { "templates/crd.yaml": `# {{ .Release.Name }}\n${stringify(pools)}` },
        },
      ],
    });
  }
}

const gated = (text: string): string => `{{- if .Values.crds.enabled }}\n${text}{{- end }}\n`;
