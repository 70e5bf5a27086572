{{/* CLUSTER: the head Service's client and dashboard ports, as JSON. */}}
{{- define "rayhelm.servicePorts" -}}
{{- $ports := dict "client" 10001 "dashboard" 8265 -}}
{{- range .headServicePorts -}}
  {{- $_ := set $ports (toString .name) (int .port) -}}
{{- end -}}
{{- toJson $ports -}}
{{- end -}}

{{/* (list NAME CLUSTER): the token's {name, key} as JSON, empty with authentication off. */}}
{{- define "rayhelm.tokenSecret" -}}
{{- $auth := (last .).auth | default dict -}}
{{- if not (dig "enabled" true $auth) -}}
  {}
{{- else if $auth.existingSecret -}}
  {{- dict "name" $auth.existingSecret "key" ($auth.existingSecretKey | default "token") | toJson -}}
{{- else -}}
  {{- dict "name" (print (first .) "-ray-token") "key" "token" | toJson -}}
{{- end -}}
{{- end -}}

{{/* (list NAME CLUSTER): the label of all its pods. A RayService's are of several RayClusters. */}}
{{- define "rayhelm.rayPodLabel" -}}
{{ hasKey (last .) "serve" | ternary "cluster.ray.io/service" "ray-cluster-name" }}: {{ first . | quote }}
{{- end -}}

{{/* (list NAME CLUSTER PORT): where an Ingress or a Route leads, as JSON {service, port}. */}}
{{- define "rayhelm.backend" -}}
{{- $serve := include "rayhelm.serveService" (initial .) | fromJson -}}
{{- $port := last . | default "dashboard" | toString -}}
{{- if and $serve (eq $port "ray-serve") -}}
  {{- dict "service" $serve.name "port" "serve" | toJson -}}
{{- else -}}
  {{- dict "service" (print (first .) "-ray-head") "port" $port | toJson -}}
{{- end -}}
{{- end -}}

{{/* CLUSTER: not empty with `tls`, which an empty map turns on too. */}}
{{- define "rayhelm.hasTls" -}}
{{- if kindIs "map" .tls }}{{ if dig "enabled" true .tls }}true{{ end }}{{ else if .tls }}true{{ end -}}
{{- end -}}

{{- define "rayhelm.anyHasTls" -}}
{{- range include "rayhelm.clusters" . | fromJson }}{{ include "rayhelm.hasTls" . }}{{ end -}}
{{- end -}}
