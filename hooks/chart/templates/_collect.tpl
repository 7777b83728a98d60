{{/* Sets crdFiles, migrationFiles and resourceFiles: each a dict of contents by path. Resources are rendered. */}}
{{- define "crdlift.collect" -}}
{{- $_ := set . "crdFiles" dict -}}
{{- $_ = set . "migrationFiles" dict -}}
{{- $_ = set . "resourceFiles" dict -}}
{{- $_ = set . "seen" dict -}}
{{- include "crdlift.collectChart" (dict "hook" . "chart" .root "prefix" "") -}}
{{- end -}}

{{/* One chart, then its enabled subcharts, except those with a hook of their own. */}}
{{- define "crdlift.collectChart" -}}
{{- $hook := .hook -}}
{{- $found := dict "crdFiles" dict "migrationFiles" dict -}}
{{- range $path, $_ := .chart.Files -}}
  {{- if regexMatch "(?i)\\.(ya?ml|json)$" $path -}}
    {{- if regexMatch "^(crdlift/)?crds/" $path -}}
      {{- $_ := set $found.crdFiles $path ($.chart.Files.Get $path) -}}
    {{- else if hasPrefix "crdlift/migrations/" $path -}}
      {{- $_ := set $found.migrationFiles $path ($.chart.Files.Get $path) -}}
    {{- else if hasPrefix "crdlift/resources/" $path -}}
      {{- include "crdlift.renderResource" (dict "hook" $hook "chart" $.chart "prefix" $.prefix "path" $path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- include "crdlift.dropPackedSources" (dict "chart" .chart "files" $found.crdFiles) -}}

{{- /* A subchart under two aliases brings each file twice. */ -}}
{{- range $group, $files := $found -}}
  {{- range $path, $text := $files -}}
    {{- if not (hasKey $hook.seen (sha256sum $text)) -}}
      {{- $_ := set $hook.seen (sha256sum $text) true -}}
      {{- $_ = set (get $hook $group) (print $.prefix $path) $text -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range $alias, $subchart := .chart.Subcharts -}}
  {{- if not (include "crdlift.libraryIn" $subchart) -}}
    {{- include "crdlift.collectChart" (dict "hook" $hook "chart" $subchart "prefix" (printf "%scharts/%s/" $.prefix $alias)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Renders a file of crdlift/resources/ as if it were in its own chart's templates/. */}}
{{- define "crdlift.renderResource" -}}
{{- $base := printf "%s%s" (trimSuffix "templates" .hook.root.Template.BasePath) .prefix -}}
{{- $template := dict "Name" (print $base .path) "BasePath" (print $base "templates") -}}
{{- $text := tpl (.chart.Files.Get .path) (set (omit .chart "Template") "Template" $template) -}}
{{- if trim $text }}{{ $_ := set .hook.resourceFiles (print .prefix .path) $text }}{{ end -}}
{{- end -}}

{{/* A pack stands for its sources. Where the chart holds those too, they must be what was packed. */}}
{{- define "crdlift.dropPackedSources" -}}
{{- range $packPath := keys .files | sortAlpha -}}
  {{- if hasSuffix ".pack.json" $packPath -}}
    {{- range (fromJson ($.chart.Files.Get $packPath)).sources -}}
      {{- $path := printf "%s/%s" (dir $packPath) .path | clean -}}
      {{- $_ := unset $.files $path -}}
      {{- $text := $.chart.Files.Get $path -}}
      {{- /* Helm takes a byte order mark off each file that it loads. */ -}}
      {{- if and $text (not (has .sha256 (list (sha256sum $text) (sha256sum (print "\ufeff" $text))))) -}}
        {{- fail (printf "crdlift: in the chart %s, %s has changed since %s was made from it. Run `crdlift pack` again." $.chart.Chart.Name $path $packPath) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
