{{- /* Server-side apply refuses a key that the CRD does not declare. The preflight hook reports it. */}}
{{- $crd := .Files.Get "crds/rayclusters.yaml" | fromYaml }}
{{- $schema := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- range $name, $cluster := include "rayhelm.clusters" . | fromJson }}
{{- $types := list }}
{{- range $typeName, $type := $cluster.podTypes }}
{{- $types = append $types (set $type "name" $typeName) }}
{{- end }}
{{- $_ := set $cluster "podTypes" $types }}
---
apiVersion: cluster.ray.io/v1
kind: RayCluster
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.labels" (list $ "cluster") | nindent 4 }}
spec: {{- include "rayhelm.pruned" (list $cluster $schema) | fromJson | include "rayhelm.exactYaml" | nindent 2 }}
{{- end }}
