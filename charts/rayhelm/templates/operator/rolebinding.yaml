{{- if not .Values.clusterOnly }}
{{- $account := include "rayhelm.name" (list . "operator") }}
{{- $wide := not (empty (include "rayhelm.clusterWide" .)) }}
{{- $kind := ternary "ClusterRole" "Role" $wide }}
{{- $name := ternary (include "rayhelm.clusterRoleName" .) $account $wide }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if not $wide }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "rayhelm.labels" (list . "operator") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ include "rayhelm.operatorNamespace" . | quote }}
{{- end }}
