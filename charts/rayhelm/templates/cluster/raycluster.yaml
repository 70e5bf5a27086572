{{- /* Server-side apply refuses a key that the CRD does not declare. The preflight hook reports it. */}}
{{- $crds := dict }}
{{- range $name, $cluster := include "rayhelm.clusters" . | fromJson }}
{{- $kind := ternary "RayService" "RayCluster" (hasKey $cluster "serve") }}
{{- if not (hasKey $crds $kind) }}
{{- $_ := printf "crds/%ss.yaml" (lower $kind) | $.Files.Get | fromYaml | set $crds $kind }}
{{- end }}
{{- $schema := (first (get $crds $kind).spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- if hasKey $cluster "serve" }}{{ include "rayhelm.requireCrd" (list $ $kind (printf "The cluster %s has `serve`" $name)) }}{{ end }}
{{- /* Only a RayService may set this, on its own clusters. */}}
{{- $_ := unset $cluster "serving" }}
{{- $types := list }}
{{- range $typeName, $type := $cluster.podTypes }}
{{- $types = append $types (set $type "name" $typeName) }}
{{- end }}
{{- $_ := set $cluster "podTypes" $types }}
---
apiVersion: cluster.ray.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.labels" (list $ "cluster") | nindent 4 }}
spec: {{- include "rayhelm.pruned" (list $cluster $schema) | fromJson | include "rayhelm.exactYaml" | nindent 2 }}
{{- end }}
