{{/*
Sets payload: the ConfigMaps and Secrets that take the code and the files to the Jobs, where files/start.mjs joins them.
Each is a hook of every event that needs it, so a release stores it once. Also sets digest, of all that is to be applied.
*/}}
{{- define "crdlift.payload" -}}
{{- $_ := set . "payload" list -}}
{{- $events := include "crdlift.upgradeEvents" . -}}

{{- /*
The code stays between runs, for the doctor and for the uninstall Job, which deletes it. A release has no room for a second
copy, and a hook of their events too would be listed by Helm as a test, and left out of every sync by Argo CD 3.3.
*/ -}}
{{- include "crdlift.codePayload" (dict "hook" . "events" $events "keep" true) -}}
{{- if not .values.image.hasCode -}}
  {{- include "crdlift.put" (dict "to" (dict "hook" . "group" "uninstall" "kind" "ConfigMap" "events" "pre-delete" "count" 0 "size" 0) "key" "uninstall.mjs" "piece" (.library.Files.Get "files/uninstall.mjs")) -}}
{{- end -}}

{{- $files := dict -}}
{{- range $path, $text := .crdFiles }}{{ $_ = set $files (print "crds/" $path) $text }}{{ end -}}
{{- range $path, $text := .migrationFiles }}{{ $_ = set $files (print "migrations/" $path) $text }}{{ end -}}
{{- if .values.crdPatches }}{{ $_ = set $files "crd-patches.yaml" (include "crdlift.crdPatches" .) }}{{ end -}}
{{- include "crdlift.fill" (dict "hook" . "group" "files" "kind" "ConfigMap" "events" $events "files" $files) -}}

{{- /* Resources are rendered from values, which may be secret. An empty file says that there are none. */ -}}
{{- $resources := ternary (dict "resources/none.yaml" "") dict (empty .resourceFiles) -}}
{{- range $path, $text := .resourceFiles }}{{ $_ = set $resources (print "resources/" $path) $text }}{{ end -}}
{{- include "crdlift.fill" (dict "hook" . "group" "resources" "kind" "Secret" "events" $events "files" $resources) -}}

{{- $digests := list -}}
{{- range .payload }}{{ if has .group (list "files" "resources") }}{{ $digests = append $digests (toJson .fields | sha256sum) }}{{ end }}{{ end -}}
{{- /* These settings can turn a refusal into an upgrade, so changing one has to start a sync too. */ -}}
{{- $digests = append $digests (pick .values "allow" "retired" | toJson) -}}
{{- range compact (list .values.copyInPost .values.failOn) }}{{ $digests = append $digests (toJson .) }}{{ end -}}
{{- $_ = set . "digest" (join "," $digests | sha256sum) -}}
{{- end -}}

{{/* Takes hook, events and keep. */}}
{{- define "crdlift.codePayload" -}}
{{- $library := .hook.library -}}
{{- if not .hook.values.image.hasCode -}}
  {{- $code := dict "crdlift.js.br" ($library.Files.Get "files/crdlift.js.br" | required "crdlift: the library chart has no files/crdlift.js.br. In a checkout of crdlift, run `npm ci` (or `npm run build`), then `helm dependency update` on the chart that uses it.") -}}
  {{- $start := dict "start.mjs" ($library.Files.Get "files/start.mjs") -}}
  {{- include "crdlift.fill" (dict "hook" .hook "group" "code" "kind" "ConfigMap" "events" .events "keep" .keep "files" $code "whole" $start) -}}
{{- end -}}
{{- end -}}

{{- define "crdlift.crdPatches" -}}
{{- range $name, $patch := .values.crdPatches }}
{{ quote $name }}:
  {{- tpl (ternary $patch (toYaml $patch) (kindIs "string" $patch)) $.root | nindent 2 }}
{{- end }}
{{ end -}}

{{/* Cuts one group's files into pieces, and deals them out to objects. An index names each file's pieces. */}}
{{- define "crdlift.fill" -}}
{{- $_ := set . "count" 0 -}}
{{- range $key, $text := .whole }}{{ include "crdlift.put" (dict "to" $ "key" $key "piece" $text) }}{{ end -}}
{{- $index := dict -}}
{{- range $path, $text := .files -}}
  {{- $file := dict "text" $text -}}
  {{- include "crdlift.cut" $file -}}
  {{- $keys := list -}}
  {{- range $number, $piece := $file.pieces -}}
    {{- $keys = append $keys (printf "%s.%d.%d" $.group (len $index) $number) -}}
    {{- include "crdlift.put" (dict "to" $ "key" (last $keys) "piece" $piece) -}}
  {{- end -}}
  {{- $_ = set $index $path $keys -}}
{{- end -}}
{{- include "crdlift.put" (dict "to" . "key" (print .group ".index") "piece" (toJson $index)) -}}
{{- end -}}

{{/* Takes text, and sets pieces: so small that one fits an object even when JSON spends six bytes on each of its own. */}}
{{- define "crdlift.cut" -}}
{{- $size := 39000 -}}
{{- $pieces := list -}}
{{- $start := 0 -}}
{{- range $mark := untilStep $size (len .text) $size -}}
  {{- /* Not inside a character: a UTF-8 continuation byte begins with g to v in base64. */ -}}
  {{- $end := $mark -}}
  {{- range until 3 -}}
    {{- if regexMatch "^[g-v]" (substr $end (add1 $end | int) $.text | b64enc) }}{{ $end = sub $end 1 | int }}{{ end -}}
  {{- end -}}
  {{- $pieces = append $pieces (substr $start $end $.text) -}}
  {{- $start = $end -}}
{{- end -}}
{{- $_ := set . "pieces" (append $pieces (substr $start (len .text) .text)) -}}
{{- end -}}

{{/*
Adds a piece to the group's last object, or to a new one. A client-side apply copies an object into an annotation,
which holds 256 KiB. Text stays text, since Helm's gzip does far worse on base64.
*/}}
{{- define "crdlift.put" -}}
{{- $to := .to -}}
{{- $field := "data" -}}
{{- $value := .piece -}}
{{- if or (eq $to.kind "Secret") (contains "\\ufffd" (toJson $value)) -}}
  {{- $field = ternary "data" "binaryData" (eq $to.kind "Secret") -}}
  {{- $value = b64enc $value -}}
{{- end -}}
{{- $size := add (len (toJson $value)) (len .key) 4 -}}
{{- if or (not $to.count) (gt (add $to.size $size) 240000) -}}
  {{- $_ := set $to "object" (merge (dict "name" (printf "%s-%s-%d" $to.hook.name $to.group $to.count) "fields" dict) (pick $to "group" "kind" "events" "keep")) -}}
  {{- $_ = set $to.hook "payload" (append $to.hook.payload $to.object) -}}
  {{- $_ = set $to "count" (add1 $to.count) -}}
  {{- $_ = set $to "size" 0 -}}
{{- end -}}
{{- $_ := set $to "size" (add $to.size $size) -}}
{{- $_ = set $to.object.fields $field (set (get $to.object.fields $field | default dict) .key $value) -}}
{{- end -}}

{{- define "crdlift.payloadObjects" -}}
{{- range .payload -}}
{{- include "crdlift.head" (dict "hook" $ "apiVersion" "v1" "kind" .kind "name" .name "events" .events "keep" .keep) }}
{{- range $field, $pieces := .fields }}
{{ $field }}:
  {{- /* Helm deletes the words "<no value>" from all that it renders, unless they are escaped. */ -}}
  {{- range $key, $value := $pieces }}
  {{ $key }}: {{ quote $value | replace "<no value>" "\\x3cno value>" }}
  {{- end }}
{{- end }}
{{- end -}}
{{- end -}}
