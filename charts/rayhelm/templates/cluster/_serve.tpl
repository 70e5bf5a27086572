{{/* Not empty when a cluster of the release has `serve`. Only then may a hook's Role name RayServices. */}}
{{- define "rayhelm.hasServe" -}}
{{- range include "rayhelm.clusters" . | fromJson }}{{ if hasKey . "serve" }}true{{ end }}{{ end -}}
{{- end -}}

{{/* Not empty when the release's operator serves RayServices. */}}
{{- define "rayhelm.servesRayServices" -}}
{{- $usual := or (include "rayhelm.clusterWide" .) (include "rayhelm.hasServe" .) -}}
{{- if include "rayhelm.section" (list . "operator") | fromJson | dig "rayServices" $usual }}true{{ end -}}
{{- end -}}

{{/* CLUSTER. Nulls are dropped, and Serve would publish an application that names no route at /. */}}
{{- define "rayhelm.markNoRoute" -}}
{{- $part := . -}}
{{- range list "serve" "config" "applications" }}{{ $part = kindIs "map" $part | ternary $part dict | dig . nil }}{{ end -}}
{{- range kindIs "slice" $part | ternary $part list -}}
  {{- if and (kindIs "map" .) (hasKey . "route_prefix") (kindIs "invalid" .route_prefix) -}}
    {{- $_ := set . "route_prefix" "" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/*
(list NAME CLUSTER): the Serve Service as JSON {name, scheme, ports}, empty without `serve`. A config
of a wrong shape gets the defaults, so that the preflight can run and say so.
*/}}
{{- define "rayhelm.serveService" -}}
{{- $found := dict -}}
{{- with (last .).serve -}}
  {{- $config := .config -}}
  {{- if kindIs "string" $config }}{{ $config = fromYaml $config }}{{ end -}}
  {{- $options := dict "http_options" dict "grpc_options" dict -}}
  {{- range $key := keys $options -}}
    {{- if and (kindIs "map" $config) (kindIs "map" (get $config $key)) -}}
      {{- $_ := get $config $key | set $options $key -}}
    {{- end -}}
  {{- end -}}
  {{- $ports := dict "serve" (int $options.http_options.port | default 8000) -}}
  {{- if $options.grpc_options.grpc_servicer_functions -}}
    {{- $_ := int $options.grpc_options.port | default 9000 | set $ports "grpc" -}}
  {{- end -}}
  {{- $name := (.service).name | default (print (first $ | trunc 53) "-serve-svc") -}}
  {{- $scheme := empty $options.http_options.ssl_certfile | ternary "http" "https" -}}
  {{- $found = dict "name" (include "rayhelm.text" $name) "scheme" $scheme "ports" $ports -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}
