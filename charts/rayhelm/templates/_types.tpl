{{/* (list $ FORM VALUE): VALUE as YAML, with the types that Kubernetes wants in such a field. */}}
{{- define "rayhelm.typed" -}}
{{- $table := (first .).Files.Get "files/api-types.json" | fromJson -}}
{{- $json := include "rayhelm.typedJson" (prepend (rest .) $table) -}}
{{- (printf `{"value":%s}` $json | fromJson).value | toYaml -}}
{{- end -}}

{{/* (list TABLE FORM VALUE). It follows `typed` in python/rayhelm/api/api_types. */}}
{{- define "rayhelm.typedJson" -}}
{{- $table := first . -}}
{{- $form := index . 1 -}}
{{- $value := last . -}}
{{- $parts := list -}}
{{- if kindIs "map" $value -}}
  {{- range $key, $item := $value -}}
    {{- $inner := hasPrefix "{}" $form | ternary (trimPrefix "{}" $form) (dig $form $key "any" $table) -}}
    {{- $parts = include "rayhelm.typedJson" (list $table $inner $item) | printf "%s:%s" (toJson $key) | append $parts -}}
  {{- end -}}
  {{- printf "{%s}" (join "," $parts) -}}
{{- else if kindIs "slice" $value -}}
  {{- range $value -}}
    {{- $parts = include "rayhelm.typedJson" (list $table (trimPrefix "[]" $form) .) | append $parts -}}
  {{- end -}}
  {{- printf "[%s]" (join "," $parts) -}}
{{- else if eq $form "string" -}}
  {{- include "rayhelm.text" $value | toJson -}}
{{- else if and (has $form (list "integer" "port")) (regexMatch "^-?(0|[1-9][0-9]*)$" (toString $value)) -}}
  {{- toString $value -}}
{{- else if and (eq $form "boolean") (has $value (list "true" "false")) -}}
  {{- $value -}}
{{- else -}}
  {{- toJson $value -}}
{{- end -}}
{{- end -}}
