{{/*
Renders a file of crdlift/templates/ or crdlift/resources/, once, as if it were in its own chart's templates/. Its CRDs
go to the hook. The rest is carried if it came from crdlift/resources/, and is left for crdlift.sort if not.
Takes hook, chart, prefix, path, source and crdFiles.
*/}}
{{- define "crdlift.render" -}}
{{- $hook := .hook -}}
{{- $base := printf "%s%s" (trimSuffix "templates" $hook.root.Template.BasePath) .prefix -}}
{{- $template := dict "Name" (print $base .path) "BasePath" (print $base "templates") -}}
{{- $file := dict "text" (tpl .source (set (omit .chart "Template") "Template" $template)) -}}
{{- if $hook.values.enabled }}{{ include "crdlift.take" (set $file "types" (list "CustomResourceDefinition")) }}{{ end -}}

{{- /* The hook reads only files that are named as manifests. */ -}}
{{- $isNamedSo := regexMatch "(?i)\\.(ya?ml|json)$" .path -}}
{{- $path := ternary .path (print .path ".yaml") $isNamedSo -}}
{{- if $file.taken }}{{ $_ := set .crdFiles $path $file.taken }}{{ end -}}
{{- if hasPrefix "crdlift/templates/" .path -}}
  {{- if trim $file.text }}{{ $_ := set $hook.manifests (print .prefix $path) $file.text }}{{ end -}}
{{- else if ternary (trim $file.text) (regexFind "(?m)^[\\s{]*[\"']?(apiVersion|kind)[\"']?:" $file.text) $isNamedSo -}}
  {{- $_ := set $hook.resourceFiles (print .prefix $path) $file.text -}}
{{- end -}}
{{- end -}}
