{{/*
Takes, out of what crdlift/templates/ has rendered, the migrations and the resources of the hook's own kinds.
hooks/src/helm/partition.ts sorts in the same way.
*/}}
{{- define "crdlift.sort" -}}
{{- $kept := regexFindAll "(?m)^[a-z0-9.*-]+" (.root.Files.Get "crdlift/kept-resources.txt") -1 -}}
{{- $own := list -}}
{{- range $name, $kind := .crds -}}
  {{- if not (or (has $name $kept) (has "*" $kept)) }}{{ $own = append $own (printf "%s/%s" (splitn "." 2 $name)._1 $kind) }}{{ end -}}
{{- end -}}
{{- range $path, $text := .manifests -}}
  {{- $file := dict "text" $text -}}
  {{- range $group, $types := dict "migrationFiles" (list "crdlift.dev/Migration") "resourceFiles" $own -}}
    {{- include "crdlift.take" (set $file "types" $types) -}}
    {{- if $file.taken }}{{ $_ := set (get $ $group) $path $file.taken }}{{ end -}}
  {{- end -}}
  {{- $_ := set $.manifests $path $file.text -}}
{{- end -}}
{{- end -}}

{{/*
Takes text and types, and moves the objects of those types from text to taken. A type is GROUP/KIND, which leaves hooks
out, or a bare KIND. Documents are parsed only to be told apart, and keep their text unless a List has to be split.
*/}}
{{- define "crdlift.take" -}}
{{- $taken := list -}}
{{- $rest := list -}}
{{- $kinds := list -}}
{{- range .types }}{{ $kinds = append $kinds (base . | regexQuoteMeta) }}{{ end -}}
{{- $mention := printf "\\b(%s)\\b" (join "|" $kinds) -}}
{{- range ternary (regexSplit "\\n---\\B" (print "\n" .text) -1) list (and (not (empty $kinds)) (regexMatch $mention .text)) -}}
  {{- $document := dict "text" . "objects" list -}}
  {{- if regexMatch $mention . }}{{ include "crdlift.objectsIn" $document }}{{ end -}}
  {{- $ours := list -}}
  {{- $others := list -}}
  {{- range $document.objects -}}
    {{- $isHook := or (include "crdlift.textAt" (list . "metadata" "annotations" "helm.sh/hook")) (include "crdlift.textAt" (list . "metadata" "annotations" "argocd.argoproj.io/hook")) -}}
    {{- if or (has (toString .kind) $.types) (and (not $isHook) (has (printf "%s/%v" (dir (toString .apiVersion)) .kind) $.types)) -}}
      {{- $ours = append $ours . -}}
    {{- else -}}
      {{- $others = append $others (toJson .) -}}
    {{- end -}}
  {{- end -}}
  {{- if and $ours $others -}}
    {{- /* The hook skips what is not a CRD, and toJson would round a CRD's large bounds. */ -}}
    {{- if has "CustomResourceDefinition" $.types }}{{ $taken = append $taken . }}{{ else }}{{ range $ours }}{{ $taken = append $taken (toJson .) }}{{ end }}{{ end -}}
    {{- $rest = concat $rest $others -}}
  {{- else if $ours -}}
    {{- $taken = append $taken . -}}
  {{- else if trim . -}}
    {{- $rest = append $rest . -}}
  {{- end -}}
{{- end -}}
{{- $_ := set . "taken" "" -}}
{{- if $taken -}}
  {{- $_ = set . "taken" (print (join "\n---\n" $taken) "\n") -}}
  {{- $_ = set . "text" (join "\n---\n" $rest) -}}
{{- end -}}
{{- end -}}
