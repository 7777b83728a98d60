{{/* The name under which a chart depends on this library, or nothing. */}}
{{- define "crdlift.libraryIn" -}}
{{- range $alias, $subchart := .Subcharts -}}
  {{- if index $subchart.Chart.Annotations "crdlift.dev/library" }}{{ $alias }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Sets library, values, scope, name and clusterName. */}}
{{- define "crdlift.context" -}}
{{- $root := .root -}}
{{- $alias := include "crdlift.libraryIn" $root -}}
{{- if not $alias -}}
  {{- fail (printf "crdlift: the chart %s includes \"crdlift.hooks\", so it needs crdlift among its own dependencies, with no condition. To turn the hooks off, set crdlift.enabled=false." $root.Chart.Name) -}}
{{- end -}}
{{- $library := get $root.Subcharts $alias -}}
{{- $_ := set . "library" $library -}}
{{- $_ = set . "values" $library.Values -}}

{{- /* "top/charts/a/charts/b/templates" is the scope "a/b". */ -}}
{{- $scope := regexReplaceAll "^[^/]+/(charts/)?" $root.Template.BasePath "" | trimSuffix "templates" | trimSuffix "/" | replace "/charts/" "/" -}}
{{- $_ = set . "scope" $scope -}}

{{- /* A Job's name has 63 characters at most, and the longest suffix takes 14. */ -}}
{{- $id := printf "%s/%s/%s" $root.Release.Namespace $root.Release.Name $scope | sha256sum | trunc 8 -}}
{{- $name := printf "%s-crdlift" (regexReplaceAll "[.-]+$" (trunc 32 $root.Release.Name) "") -}}
{{- $_ = set . "clusterName" (printf "%s-%s" $name $id) -}}
{{- $_ = set . "name" (ternary .clusterName $name (or (ne $scope "") (gt (len $root.Release.Name) 32))) -}}
{{- end -}}

{{- define "crdlift.upgradeEvents" -}}
pre-install,pre-upgrade,pre-rollback,post-install,post-upgrade,post-rollback
{{- end -}}

{{- define "crdlift.labels" -}}
{{- $own := dict "app.kubernetes.io/name" "crdlift" "app.kubernetes.io/instance" .root.Release.Name "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $own "app.kubernetes.io/version" (.library.Chart.Version | replace "+" "_") -}}
{{- merge $own (.values.labels | default dict) | toYaml -}}
{{- end -}}

{{/*
The head of a hook object, up to its annotations.
Takes hook, apiVersion, kind, name and events; and optionally clusterWide, labels, annotations, runs (for a Job or a Pod),
isTracked (to make it an ordinary manifest after all),
and keep (for what has to outlast its event, such as the log of a Job whose success says nothing).
*/}}
{{- define "crdlift.head" -}}
{{- $values := .hook.values -}}
{{- $own := dict "helm.sh/hook" .events -}}
{{- $_ := set $own "helm.sh/hook-weight" (sub $values.hookWeight (ternary 0 1 (hasKey . "runs")) | toString) -}}
{{- $_ = set $own "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- if or .keep (and .runs $values.keepJobs) }}{{ $_ = set $own "helm.sh/hook-delete-policy" "before-hook-creation" }}{{ end -}}
{{- /* This annotation crashes Flux's helm-controller, which, unlike Helm's own command, is built with no commit. */ -}}
{{- $printLogs := ternary $values.printLogs .hook.root.Capabilities.HelmVersion.GitCommit (kindIs "bool" $values.printLogs) -}}
{{- if and .runs $printLogs }}{{ $_ = set $own "helm.sh/hook-output-log-policy" "hook-succeeded,hook-failed" }}{{ end -}}
{{- /* Argo CD knows no test event, and reads Helm's events only where its own annotation is absent. */ -}}
{{- if eq .events "test" }}{{ $_ = set $own "argocd.argoproj.io/hook" "SyncFail" }}{{ end -}}
{{- /* Helm takes the permissions away after a failed Job too. Argo CD has to be asked. */ -}}
{{- if or (contains "Role" .kind) (eq .kind "Pod") }}{{ $_ = set $own "argocd.argoproj.io/hook-delete-policy" "HookFailed" }}{{ end -}}
{{- if .isTracked }}{{ $own = dict }}{{ end }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ .name | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .hook.root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- .labels | default (include "crdlift.labels" .hook) | nindent 4 }}
  annotations:
    {{- merge $own (.annotations | default dict) ($values.annotations | default dict) | toYaml | nindent 4 }}
{{- end -}}
