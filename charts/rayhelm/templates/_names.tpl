{{/* (list $ COMPONENT): the name of one of the release's own objects. A Job's must fit in 63. */}}
{{- define "rayhelm.name" -}}
{{- $release := (first .).Release.Name -}}
{{- $name := printf "%s-ray-%s" $release (last .) -}}
{{- if gt (len $name) 63 -}}
{{- $name = printf "%s-%s" (trunc 54 $name | trimAll "-.") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Neither part can hold a colon, so no two releases share this name. */}}
{{- define "rayhelm.clusterRoleName" -}}
rayhelm:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end -}}

{{/* (list $ COMPONENT). Not app.kubernetes.io/instance, which Argo CD may overwrite. */}}
{{- define "rayhelm.selector" -}}
app.kubernetes.io/name: rayhelm
app.kubernetes.io/component: {{ last . }}
cluster.ray.io/release: {{ (first .).Release.Name | quote }}
{{- end -}}

{{/* (list $ COMPONENT) */}}
{{- define "rayhelm.labels" -}}
{{- $ := first . -}}
{{ include "rayhelm.selector" . }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end -}}

{{/* Not empty when the release runs an operator that serves all namespaces. */}}
{{- define "rayhelm.clusterWide" -}}
{{- $wide := .Values.operatorOnly -}}
{{- if kindIs "bool" .Values.namespacedOperator -}}
{{- $wide = not .Values.namespacedOperator -}}
{{- end -}}
{{- if and $wide (not .Values.clusterOnly) }}true{{ end -}}
{{- end -}}

{{/* Not empty unless whoever installs may not grant the rights on NetworkPolicies. */}}
{{- define "rayhelm.keepsNetworkPolicies" -}}
{{- if include "rayhelm.section" (list . "operator") | fromJson | dig "networkPolicies" true }}true{{ end -}}
{{- end -}}

{{- define "rayhelm.operatorNamespace" -}}
{{- if and (include "rayhelm.clusterWide" .) .Values.operatorNamespace -}}
{{- .Values.operatorNamespace -}}
{{- else -}}
{{- .Release.Namespace -}}
{{- end -}}
{{- end -}}

{{/* (list $ COMPONENT): binds the component's ServiceAccount to the Role of the same name. */}}
{{- define "rayhelm.bindOwnRole" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "rayhelm.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rayhelm.name" . }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}
