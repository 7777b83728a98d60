{{/*
Sets crdFiles, migrationFiles, resourceFiles and manifests, each a dict of contents by path; hasTemplates;
and optionalCrds, the names of the CRDs that values can turn off, where `crdlift adopt` has listed them.
*/}}
{{- define "crdlift.collect" -}}
{{- range list "crdFiles" "migrationFiles" "resourceFiles" "manifests" "seen" }}{{ $_ := set $ . dict }}{{ end -}}
{{- $_ := set . "optionalCrds" (regexFindAll "(?m)^[a-z0-9.-]+" (.root.Files.Get "crdlift/optional-crds.txt") -1) -}}
{{- $_ = set . "hasTemplates" (not (empty .optionalCrds)) -}}
{{- include "crdlift.collectChart" (dict "hook" . "chart" .root "prefix" "") -}}
{{- end -}}

{{/* One chart, then its enabled subcharts, except those with a hook of their own. */}}
{{- define "crdlift.collectChart" -}}
{{- $hook := .hook -}}
{{- $sources := dict -}}
{{- range $path, $_ := .chart.Files -}}
  {{- if regexMatch "^(crdlift|crds)/" $path }}{{ $_ := set $sources $path ($.chart.Files.Get $path) }}{{ end -}}
{{- end -}}
{{- /* Helm stores no subchart's files in the release, so `crdlift adopt` keeps large templates in the library. */ -}}
{{- if not .prefix -}}
  {{- range $path, $_ := $hook.library.Files.Glob "parent/**" -}}
    {{- $_ := set $sources (trimPrefix "parent/" $path) ($hook.library.Files.Get $path) -}}
  {{- end -}}
{{- end -}}

{{- $found := dict "crdFiles" dict "migrationFiles" dict -}}
{{- range $path, $source := $sources -}}
  {{- if regexMatch "^crdlift/(templates|resources)/" $path -}}
    {{- if hasPrefix "crdlift/templates/" $path }}{{ $_ := set $hook "hasTemplates" true }}{{ end -}}
    {{- /* Whatever else its suffix, a file is rendered: only a partial, a hidden file and a README are no templates. */ -}}
    {{- if or (regexMatch "(?i)\\.(ya?ml|json)$" $path) (not (regexMatch "(?i)^([_.]|readme)" (base $path))) -}}
      {{- include "crdlift.render" (dict "hook" $hook "chart" $.chart "prefix" $.prefix "path" $path "source" $source "crdFiles" $found.crdFiles) -}}
    {{- end -}}
  {{- else if regexMatch "(?i)\\.(ya?ml|json)$" $path -}}
    {{- if regexMatch "^(crdlift/)?crds/" $path -}}
      {{- $_ := set $found.crdFiles $path $source -}}
    {{- else if hasPrefix "crdlift/migrations/" $path -}}
      {{- $_ := set $found.migrationFiles $path $source -}}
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
