{{/* These take hook and suffix; the spec also takes account, args and groups. */}}

{{/* A sidecar would never exit, and the hook would never end. */}}
{{- define "crdlift.podLabels" -}}
{{- $own := dict "app.kubernetes.io/component" .suffix "sidecar.istio.io/inject" "false" -}}
{{- merge dict (.hook.values.podLabels | default dict) $own (include "crdlift.labels" .hook | fromYaml) | toYaml -}}
{{- end -}}

{{- define "crdlift.podAnnotations" -}}
{{- $own := dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled" -}}
{{- merge dict (.hook.values.podAnnotations | default dict) $own | toYaml -}}
{{- end -}}

{{- define "crdlift.image" -}}
{{- $image := .values.image -}}
{{- $registry := (.values.global | default dict).imageRegistry | default $image.registry -}}
{{- $name := compact (list $registry $image.repository) | join "/" -}}
{{- with $image.tag }}{{ $name = print $name ":" . }}{{ end -}}
{{- /* A released chart has this file. The digest in it is that of the default image, and of no other. */ -}}
{{- $pinned := .library.Files.Get "files/pinned-image" | trim -}}
{{- if $image.digest }}{{ $name }}@{{ $image.digest }}
{{- else }}{{ ternary $pinned $name (hasPrefix (print $name "@") $pinned) }}
{{- end -}}
{{- end -}}

{{- define "crdlift.podSecurityContext" -}}
{{- $context := deepCopy (.values.podSecurityContext | default dict) -}}
{{- /* OpenShift refuses a UID from outside the namespace's range, and assigns one itself. */ -}}
{{- if not (.root.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
  {{- range list "runAsUser" "runAsGroup" -}}
    {{- if not (hasKey $context .) }}{{ $_ := set $context . 65532 }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}

{{- define "crdlift.podSpec" -}}
{{- $values := .hook.values -}}
restartPolicy: Never
serviceAccountName: {{ include "crdlift.serviceAccountName" .account | quote }}
automountServiceAccountToken: true
enableServiceLinks: false
securityContext:
  {{- include "crdlift.podSecurityContext" .hook | nindent 2 }}
{{- with concat (($values.global | default dict).imagePullSecrets | default list) ($values.imagePullSecrets | default list) }}
imagePullSecrets:
  {{- range . }}
  - {{ ternary (dict "name" .) . (kindIs "string" .) | toJson }}
  {{- end }}
{{- end }}
{{- $placement := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" "hostNetwork" }}
{{- /* Until a CNI runs, every node has these taints. */}}
{{- if $values.hostNetwork }}
{{- range list "not-ready" "network-unavailable" }}
{{- $toleration := dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoSchedule" }}
{{- $_ := set $placement "tolerations" (append ($placement.tolerations | default list) $toleration) }}
{{- end }}
{{- end }}
{{- range $field, $value := $placement }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
containers:
  - {{ include "crdlift.container" . | indent 4 | trim }}
volumes:
  - name: work
    emptyDir: {}
  - name: payload
    projected:
      sources:
        {{- range .hook.payload }}
        {{- if has .group $.groups }}
        - {{ ternary "secret" "configMap" (eq .kind "Secret") }}:
            name: {{ quote .name }}
            {{- if and .keep (eq $.suffix "uninstall") }}
            optional: true
            {{- end }}
        {{- end }}
        {{- end }}
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "crdlift.container" -}}
{{- $values := .hook.values -}}
name: crdlift
image: {{ include "crdlift.image" .hook | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
{{- if $values.image.hasCode }}
command: [node, /opt/crdlift/hooks/chart/files/start.mjs]
{{- else }}
command: [node, /crdlift/payload/{{ ternary "uninstall" "start" (eq .suffix "uninstall") }}.mjs]
{{- end }}
args:
  {{- concat .args (list (print "--output=" $values.output) (ternary "--verbose" "" $values.verbose) (ternary "--show-values" "" (eq $values.showValues true)) "--termination-log=/dev/termination-log" | compact) | toYaml | nindent 2 }}
env:
  - name: CRDLIFT_WORK_DIR
    value: /crdlift/work
  - name: CRDLIFT_JOB
    value: {{ include "crdlift.jobFacts" . | quote }}
  {{- if $values.image.hasCode }}
  - name: CRDLIFT_PROGRAM
    value: /opt/crdlift/crdlift.mjs
  - name: CRDLIFT_PAYLOAD_DIR
    value: /crdlift/payload
  {{- end }}
  {{- with $values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- range $field, $value := pick $values "securityContext" "resources" }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
volumeMounts:
  - name: work
    mountPath: /crdlift/work
  - name: payload
    mountPath: /crdlift/payload
    readOnly: true
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
