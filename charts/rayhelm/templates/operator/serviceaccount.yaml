{{- if not .Values.clusterOnly }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "rayhelm.name" (list . "operator") }}
  namespace: {{ include "rayhelm.operatorNamespace" . | quote }}
  labels: {{- include "rayhelm.labels" (list . "operator") | nindent 4 }}
{{- end }}
