{{/*
Helm keeps a release in one Secret: the top chart's files in base64, and all that is rendered, gzipped, in base64 again.
A template can't gzip, so this estimates, from what large published CRDs take for each 1,000 bytes.
*/}}
{{- define "crdlift.checkSize" -}}
{{- $rendered := dict "text" 130 "pack" 1005 "binary" 1340 -}}
{{- $inChart := dict "text" 290 "pack" 1130 "binary" 1340 -}}
{{- $total := 0 -}}
{{- if not .values.image.hasCode -}}
  {{- $total = mul $rendered.binary (len (.library.Files.Get "files/crdlift.js.br")) -}}
{{- end -}}
{{- $text := 0 -}}
{{- range $path, $content := .crdFiles -}}
  {{- $form := include "crdlift.formOf" $path -}}
  {{- $total = add $total (mul (get $rendered $form) (len $content)) -}}
  {{- if eq $form "text" }}{{ $text = add $text (len $content) }}{{ end -}}
{{- end -}}
{{- if not .scope -}}
  {{- range $path, $content := .root.Files -}}
    {{- $total = add $total (mul (get $inChart (include "crdlift.formOf" $path)) (len $content)) -}}
  {{- end -}}
{{- end -}}

{{- $kib := div $total 1024000 -}}
{{- if and .values.sizeCheck (gt $kib 1024) -}}
  {{- $ways := list "Compress them with `crdlift pack`, and keep the sources out of the chart, or list them in .helmignore." -}}
  {{- $ways = append $ways "Files in a subchart are stored once, not twice, and crdlift.image.hasCode leaves the code out." -}}
  {{- $ways = append $ways "Where Helm stores no Secret, as under Argo CD, set crdlift.sizeCheck=false." -}}
  {{- fail (printf "crdlift: this release would take about %d KiB, and Helm's release Secret holds 1024 KiB. The chart has %d KiB of CRDs as text. %s" $kib (div $text 1024) (join " " $ways)) -}}
{{- end -}}
{{- end -}}

{{- define "crdlift.formOf" -}}
{{- if hasSuffix ".pack.json" . }}pack{{ else if regexMatch "\\.(br|gz|tgz|zip|png|jpg)$" . }}binary{{ else }}text{{ end -}}
{{- end -}}
