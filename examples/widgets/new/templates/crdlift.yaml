{{ include "crdlift.hooks" . }}
