{{/* (list $ NAME NAMESPACE MORE-LABELS) */}}
{{- define "rayhelm.monitoringMetadata" -}}
{{- $ := first . -}}
{{- $own := include "rayhelm.labels" (list $ "monitoring") | fromYaml -}}
{{- $users := (include "rayhelm.section" (list $ "monitoring") | fromJson).labels | default dict -}}
name: {{ index . 1 | quote }}
namespace: {{ index . 2 | quote }}
labels: {{- merge $own $users (last .) | include "rayhelm.textMap" | nindent 2 }}
{{- end -}}
