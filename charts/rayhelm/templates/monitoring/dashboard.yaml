{{- if (.Values.monitoring).dashboard }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "rayhelm.monitoringMetadata" (list . (include "rayhelm.name" (list . "dashboard")) .Release.Namespace (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  rayhelm.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
