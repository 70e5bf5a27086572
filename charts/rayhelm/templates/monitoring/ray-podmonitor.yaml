{{- if and (.Values.monitoring).rayMonitor (not .Values.operatorOnly) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "rayhelm.monitoringMetadata" (list . "nodes" .Release.Namespace dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: rayhelm
      cluster.ray.io/release: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.monitoring.interval }}
      interval: {{ . | quote }}
      {{- end }}
      relabelings:
        # Ray's own Grafana dashboards tell clusters apart by this label.
        - sourceLabels: [__meta_kubernetes_pod_label_ray_cluster_name]
          targetLabel: ray_io_cluster
        - sourceLabels: [__meta_kubernetes_pod_label_ray_user_node_type]
          targetLabel: pod_type
{{- end }}
