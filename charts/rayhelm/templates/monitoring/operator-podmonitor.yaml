{{- if and (.Values.monitoring).operatorMonitor (not .Values.clusterOnly) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "rayhelm.monitoringMetadata" (list . (include "rayhelm.name" (list . "operator")) (include "rayhelm.operatorNamespace" .) dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "rayhelm.selector" (list . "operator") | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # Keeps the label namespace as the cluster's, which need not be the operator's.
      honorLabels: true
      {{- with .Values.monitoring.interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
