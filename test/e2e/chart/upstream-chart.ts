import { operatorTemplate, Widgets, writeChart } from "../../support/helm-charts.js";

/**
 * A chart that knows nothing of crdlift, with the traits of NVIDIA's: CRDs in crds/, here and in a subchart; its own
 * custom resources among its templates; and a CRD hook that is off. Release 2 adds a field, and a kind that it
 * templates at once.
 */
export class Upstream {
  readonly policies: Widgets;
  readonly drivers: Widgets;
  readonly rules: Widgets;

  constructor(id: string) {
    [this.policies, this.drivers, this.rules] = ["Setup", "Driver", "Rule"].map((kind) => new Widgets(id, kind));
  }

  chart(release: 1 | 2): string {
    const head = ({ group, kind }: Widgets) => `apiVersion: ${group}/v1\nkind: ${kind}\nmetadata:\n  name: default\n`;
    const labels = `  labels:\n    {{- include "upstream.labels" . | nindent 4 }}\n`;
    const files = {
      "values.yaml": { runtime: "containerd", driver: { enabled: false }, operator: { upgradeCRD: false } },
      "crds/setups.yaml": this.policies.crd(release === 1 ? ["runtime"] : ["runtime", "psa"]),
      "templates/_helpers.tpl": `{{- define "upstream.labels" -}}\napp.kubernetes.io/instance: {{ .Release.Name }}\n{{- end }}\n`,
      "templates/operator.yaml": operatorTemplate(`operator:${release}`),
      "templates/setup.yaml": `${head(this.policies)}${labels}spec:\n  runtime: {{ .Values.runtime }}\n${release === 1 ? "" : "  psa: enforced\n"}`,
      "templates/upgrade_crd.yaml": CRD_HOOK,
      ...(release === 2 && {
        "crds/drivers.yaml": this.drivers.crd(["version"]),
        "templates/driver.yaml": `{{- if .Values.driver.enabled }}\n${head(this.drivers)}spec: {version: "535"}\n{{- end }}\n`,
      }),
    };
    const discovery = { name: "discovery", crdlift: false, files: { "crds/rules.yaml": this.rules.crd(["match"]) } };
    return writeChart({ name: "upstream", version: `${release}.0.0`, crdlift: false, files, subcharts: [discovery] });
  }
}

const CRD_HOOK = `{{- if .Values.operator.upgradeCRD }}
apiVersion: batch/v1
kind: Job
metadata:
  name: upgrade-crd
  annotations:
    "helm.sh/hook": pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: apply, image: operator, command: [kubectl, apply, -f, /opt/crds]}]
{{- end }}
`;
