{{- define "crdlift.jobs" -}}
{{- $jobs := list
  (dict "suffix" "pre" "events" "pre-install,pre-upgrade" "args" (list "upgrade" "--phase=pre"))
  (dict "suffix" "post" "events" "post-install,post-upgrade" "args" (list "upgrade" "--phase=post"))
-}}
{{- range list "pre" "post" -}}
  {{- $event := print . "-rollback" -}}
  {{- $jobs = append $jobs (dict "suffix" $event "events" $event "args" (list "upgrade" (print "--phase=" .) "--rollback") "keep" true) -}}
{{- end -}}
{{- $args := concat (include "crdlift.releaseArgs" . | fromYamlArray) (include "crdlift.upgradeArgs" . | fromYamlArray) -}}
{{- range $jobs -}}
  {{- $_ := set . "args" (concat .args $args) -}}
  {{- $_ = set . "groups" (list "code" "files" "resources") -}}
  {{- include "crdlift.job" (set . "hook" $) -}}
{{- end -}}
{{- end -}}

{{/* No object that it has to itself serves another event: Argo CD 3.3 can't take pre-delete from a list. */}}
{{- define "crdlift.uninstallJob" -}}
{{- $args := prepend (include "crdlift.releaseArgs" . | fromYamlArray) "uninstall" -}}
{{- if .values.deleteCrds }}{{ $args = append $args "--delete-crds" }}{{ end -}}
{{- include "crdlift.job" (dict "hook" . "suffix" "uninstall" "events" "pre-delete" "args" $args "groups" (list "code" "uninstall")) -}}
{{- end -}}

{{/* For a chart whose values turn every CRD off: all that is left to do is to keep Helm from deleting them. */}}
{{- define "crdlift.keepJob" -}}
{{- $args := prepend (include "crdlift.releaseArgs" . | fromYamlArray) "upgrade" -}}
{{- include "crdlift.job" (dict "hook" . "suffix" "keep" "events" "pre-upgrade" "args" $args "groups" (list "code")) -}}
{{- end -}}

{{/* What concerns every Job. */}}
{{- define "crdlift.releaseArgs" -}}
- --release={{ .root.Release.Name }}
- --namespace={{ .root.Release.Namespace }}
{{- with .scope }}
- --scope={{ . }}
{{- end }}
- --timeout={{ .values.timeout }}
{{- include "crdlift.flags" (dict "qps" .values.qps "backup-dir" .values.backupDir "helm-storage-namespace" .values.helmStorageNamespace) }}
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
{{- include "crdlift.flags" (dict "settle" $values.settle "concurrency" $values.concurrency "allow" $values.allow "fail-on" $values.failOn "wait-for" $values.waitFor "copy-in-post" $values.copyInPost) }}
{{- /* A value can turn a templated CRD off, and people do that to manage it elsewhere. */}}
{{- if .hasTemplates }}
- --prune-only-retired
{{- end }}
{{- include "crdlift.flags" (dict "retired" $values.retired) }}
{{- range $values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}

{{/* Takes values by flag. An empty one is left out, and a list repeats its flag. */}}
{{- define "crdlift.flags" -}}
{{- range $flag, $value := . }}
{{- range ternary $value (compact (list $value)) (kindIs "slice" $value) }}
- {{ printf "--%s=%v" $flag . | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes hook and suffix. */}}
{{- define "crdlift.jobName" -}}
{{- .hook.name }}-{{ .suffix -}}
{{- end -}}

{{/* Takes hook and suffix. The time-out is crdlift's to keep: this only ends a pod that hangs, or never starts. */}}
{{- define "crdlift.deadline" -}}
{{- with include "crdlift.seconds" .hook.values.timeout | int -}}
{{- /* Applied as a manifest, post first waits for pre. A node may have to be made, and the image pulled. */ -}}
activeDeadlineSeconds: {{ add (mul . (ternary 2 1 (eq $.suffix "post"))) 600 }}
{{- end -}}
{{- end -}}

{{/* Takes hook, suffix, events, args, groups and keep. */}}
{{- define "crdlift.job" -}}
{{- $values := .hook.values -}}
{{- $account := dict "hook" .hook "suffix" (ternary "-uninstall" "" (and (eq .suffix "uninstall") $values.rbac.create)) -}}
{{- include "crdlift.head" (dict "hook" .hook "apiVersion" "batch/v1" "kind" "Job" "name" (include "crdlift.jobName" .) "events" .events "runs" true "keep" .keep) }}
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
  {{- include "crdlift.deadline" . | nindent 2 }}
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
      {{- include "crdlift.podSpec" (set . "account" $account) | nindent 6 }}
{{- end -}}

{{/* Takes hook and suffix. hooks/src/job/hook-job.ts reads it. */}}
{{- define "crdlift.jobFacts" -}}
{{- $hook := .hook -}}
{{- $facts := dict "role" .suffix "release" $hook.root.Release.Name "namespace" $hook.root.Release.Namespace "name" (include "crdlift.jobName" .) -}}
{{- if eq .suffix "post" }}{{ $_ := set $facts "after" (include "crdlift.jobName" (dict "hook" $hook "suffix" "pre")) }}{{ end -}}
{{- if has .suffix (list "pre" "keep") -}}
  {{- $_ := set $facts "allow" $hook.values.allow -}}
{{- end -}}
{{- if and $hook.templated (regexMatch "^(pre|post)" .suffix) }}{{ $_ := set $facts "templated" $hook.templated }}{{ end -}}
{{- if eq .suffix "uninstall" }}{{ $_ := set $facts "code" (include "crdlift.codeNames" $hook | fromJsonArray) }}{{ end -}}
{{- toJson $facts -}}
{{- end -}}

{{/* "1m30s" is 90. */}}
{{- define "crdlift.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 -}}
{{- $total := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" (toString .) -1 -}}
  {{- $total = addf $total (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $total | int -}}
{{- end -}}
