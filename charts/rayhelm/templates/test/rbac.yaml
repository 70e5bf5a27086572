{{- with include "rayhelm.clusters" . | fromJson | keys | sortAlpha }}
{{- $name := include "rayhelm.name" (list $ "smoke") }}
{{- $labels := include "rayhelm.labels" (list $ "smoke") }}
{{- $metadata := dict "name" $name "namespace" $.Release.Namespace "labels" (fromYaml $labels) }}
# The test's pod reads a cluster's status to say why it failed. These are no hooks, because
# `helm test --logs` would ask each for its log.
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    resourceNames: {{ toJson . }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
{{ include "rayhelm.bindOwnRole" (list $ "smoke") }}
{{- end }}
