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
