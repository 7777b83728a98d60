{{- define "crdlift.jobs" -}}
{{- $jobs := list
  (dict "suffix" "pre" "events" "pre-install,pre-upgrade" "args" (list "upgrade" "--phase=pre"))
  (dict "suffix" "post" "events" "post-install,post-upgrade" "args" (list "upgrade" "--phase=post"))
  (dict "suffix" "pre-rollback" "events" "pre-rollback" "args" (list "upgrade" "--phase=pre" "--rollback") "neverFail" true)
  (dict "suffix" "post-rollback" "events" "post-rollback" "args" (list "upgrade" "--phase=post" "--rollback") "neverFail" true)
-}}
{{- $args := concat (include "crdlift.releaseArgs" . | fromYamlArray) (include "crdlift.upgradeArgs" . | fromYamlArray) -}}
{{- range $jobs -}}
  {{- $_ := set . "args" (concat .args $args) -}}
  {{- $_ = set . "groups" (list "code" "files" "resources") -}}
  {{- include "crdlift.job" (set . "hook" $) -}}
{{- end -}}

{{- $args = prepend (include "crdlift.releaseArgs" . | fromYamlArray) "uninstall" -}}
{{- if .values.deleteCrds }}{{ $args = append $args "--delete-crds" }}{{ end -}}
{{- include "crdlift.job" (dict "hook" . "suffix" "uninstall" "events" "pre-delete" "args" $args "groups" (list "code")) -}}
{{- end -}}

{{- define "crdlift.releaseArgs" -}}
- --release={{ .root.Release.Name }}
- --namespace={{ .root.Release.Namespace }}
{{- with .scope }}
- --scope={{ . }}
{{- end }}
- --timeout={{ .values.timeout }}
{{- end -}}

{{- define "crdlift.upgradeArgs" -}}
{{- $values := .values -}}
- --crds=/crdlift/work/crds
- --resources=/crdlift/work/resources
{{- if .migrationFiles }}
- --migrations=/crdlift/work/migrations
{{- end }}
{{- if $values.crdPatches }}
- --crd-patches=/crdlift/work/crd-patches.yaml
{{- end }}
- {{ print "--chart=" .root.Chart.Name | quote }}
- {{ print "--app-version=" (coalesce $values.appVersion .root.Chart.AppVersion .root.Chart.Version) | quote }}
{{- range $flag, $value := dict "settle" $values.settle "concurrency" $values.concurrency "qps" $values.qps "backup-dir" $values.backupDir }}
{{- if $value }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range $values.allow }}
- {{ print "--allow=" . | quote }}
{{- end }}
{{- range $values.waitFor }}
- {{ print "--wait-for=" . | quote }}
{{- end }}
{{- range $values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}

{{/* Takes hook, suffix, events, args, groups and neverFail. */}}
{{- define "crdlift.job" -}}
{{- $values := .hook.values -}}
{{- include "crdlift.head" (dict "hook" .hook "apiVersion" "batch/v1" "kind" "Job" "name" (printf "%s-%s" .hook.name .suffix) "events" .events "runs" true "keep" .neverFail) }}
spec:
  # crdlift retries what is worth retrying. Only a pod that was evicted or killed is replaced.
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: FailJob
        onExitCodes:
          operator: In
          values: [1, 2, 3]
  activeDeadlineSeconds: {{ add (include "crdlift.seconds" $values.timeout) 50 }}
  {{- with $values.ttlSecondsAfterFinished }}
  ttlSecondsAfterFinished: {{ int . }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "crdlift.podLabels" . | nindent 8 }}
      annotations:
        {{- include "crdlift.podAnnotations" . | nindent 8 }}
    spec:
      {{- include "crdlift.podSpec" (set . "account" (dict "hook" .hook "suffix" "")) | nindent 6 }}
{{- end -}}

{{/* "1m30s" is 90. */}}
{{- define "crdlift.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 -}}
{{- $total := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 -}}
  {{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $total | int -}}
{{- end -}}
