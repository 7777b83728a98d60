{{/*
Sets crds (kinds by CRD name), namespacedCrds (names), templated (the names of those that are or were templates) and
carried (a list of group, kind, namespace and name), for the RBAC rules and the contents.
Documents are parsed only to read these names. What the hook gets is the text, untouched.
*/}}
{{- define "crdlift.inventory" -}}
{{- $crds := dict -}}
{{- $namespaced := list -}}
{{- $templated := list -}}
{{- range $path, $text := .crdFiles -}}
  {{- $file := dict "text" $text -}}
  {{- include "crdlift.objectsIn" $file -}}
  {{- range $file.objects -}}
    {{- if eq (toString .kind) "CustomResourceDefinition" -}}
      {{- $name := include "crdlift.textAt" (list . "metadata" "name") -}}
      {{- if contains "." $name }}{{ $_ := set $crds $name (include "crdlift.textAt" (list . "spec" "names" "kind")) }}{{ end -}}
      {{- if eq (include "crdlift.textAt" (list . "spec" "scope")) "Namespaced" }}{{ $namespaced = append $namespaced $name }}{{ end -}}
      {{- if contains "crdlift/templates/" $path }}{{ $templated = append $templated $name }}{{ end -}}
    {{- else if and (eq (toString .kind) "Pack") (hasPrefix "crdlift.dev/" (toString .apiVersion)) -}}
      {{- range .crds }}{{ $_ := set $crds .name .kind }}{{ end -}}
      {{- range .crds }}{{ if eq (toString .scope) "Namespaced" }}{{ $namespaced = append $namespaced .name }}{{ end }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $_ := set . "crds" $crds -}}
{{- $_ = set . "namespacedCrds" $namespaced -}}
{{- range .optionalCrds }}{{ if hasKey $crds . }}{{ $templated = append $templated . }}{{ end }}{{ end -}}
{{- $_ = set . "templated" (uniq $templated | sortAlpha) -}}
{{- include "crdlift.sort" . -}}

{{- $carried := list -}}
{{- range $path, $text := .resourceFiles -}}
  {{- $file := dict "text" $text -}}
  {{- include "crdlift.objectsIn" $file -}}
  {{- range $file.objects -}}
    {{- $group := regexFind "^[^/]*/" (toString .apiVersion) | trimSuffix "/" -}}
    {{- $name := include "crdlift.textAt" (list . "metadata" "name") -}}
    {{- $namespace := include "crdlift.textAt" (list . "metadata" "namespace") -}}
    {{- $carried = append $carried (dict "group" $group "kind" (toString .kind) "namespace" $namespace "name" $name) -}}
  {{- end -}}
{{- end -}}
{{- $_ = set . "carried" $carried -}}
{{- end -}}

{{/*
Takes text, and sets objects. fromYaml reads only a text's first document, so each gets a call of its own.
A broken document is passed over: the hook refuses it, with its file and line.
*/}}
{{- define "crdlift.objectsIn" -}}
{{- /* Without its byte order mark and its zero bytes, UTF-16 is good enough for names. */ -}}
{{- $text := .text -}}
{{- if or (hasPrefix "\xff\xfe" $text) (hasPrefix "\xfe\xff" $text) -}}
  {{- $text = regexReplaceAll "[^\\t\\r\\n -~]" (substr 2 -1 $text | replace "\x00" "") "x" -}}
{{- end -}}
{{- /* Files that were joined keep their marks, and JSON documents need no separator. */ -}}
{{- $text = replace "\ufeff" "" $text -}}
{{- if regexMatch "^\\s*\\{" $text }}{{ $text = regexReplaceAll "\\}\\s*\\n\\{" $text "}\n---\n{" }}{{ end -}}

{{- $objects := list -}}
{{- range regexSplit "\\n(---|\\.\\.\\.)\\B" (print "\n" $text) -1 -}}
  {{- $document := fromYaml . | default dict -}}
  {{- $items := list $document -}}
  {{- if kindIs "slice" $document.items }}{{ $items = $document.items }}{{ else if $document.Error }}{{ $items = fromYamlArray . }}{{ end -}}
  {{- range $items -}}
    {{- if kindIs "map" . }}{{ if .kind }}{{ $objects = append $objects . }}{{ end }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $_ := set . "objects" $objects -}}
{{- end -}}

{{/* Takes a list of an object and keys. Unlike dig, it gives nothing where the object has another shape. */}}
{{- define "crdlift.textAt" -}}
{{- $value := first . -}}
{{- range rest . -}}
  {{- if kindIs "map" $value }}{{ $value = get $value . }}{{ else }}{{ $value = "" }}{{ end -}}
{{- end -}}
{{- $value | default "" -}}
{{- end -}}
