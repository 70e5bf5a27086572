{{/* The release's clusters as JSON: {name: its keys, merged over the top level, without nulls}. */}}
{{- define "rayhelm.clusters" -}}
{{- $clusters := dict -}}
{{- if not .Values.operatorOnly -}}
  {{- $shared := omit .Values "clusters" "global" -}}
  {{- range $name, $own := .Values.clusters -}}
    {{- if kindIs "map" $own -}}
      {{- $merged := toJson $shared | fromJson -}}
      {{- include "rayhelm.mergeInto" (list $merged $own) -}}
      {{- $_ := set $clusters $name $merged -}}
    {{- end -}}
  {{- end -}}
  {{- $clusters = $clusters | default (dict .Release.Name $shared) -}}
  {{- range $clusters }}{{ include "rayhelm.markNoRoute" . }}{{ end -}}
{{- end -}}
{{- include "rayhelm.pruned" (list $clusters dict) -}}
{{- end -}}

{{/* (list BASE TOP). Unlike mergeOverwrite, it lets null, 0, false and [] win. */}}
{{- define "rayhelm.mergeInto" -}}
{{- $base := first . -}}
{{- range $key, $value := last . -}}
  {{- if and (kindIs "map" $value) (kindIs "map" (get $base $key)) -}}
    {{- include "rayhelm.mergeInto" (list (get $base $key) $value) -}}
  {{- else -}}
    {{- $_ := set $base $key $value -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* (list VALUE SCHEMA): VALUE as JSON, without nulls and without keys that SCHEMA would refuse. */}}
{{- define "rayhelm.pruned" -}}
{{- $value := first . -}}
{{- $schema := last . -}}
{{- $parts := list -}}
{{- if kindIs "map" $value -}}
  {{- $declared := $schema.properties | default dict -}}
  {{- $open := or (not $declared) (get $schema "x-kubernetes-preserve-unknown-fields") -}}
  {{- range $key, $item := $value -}}
    {{- if and (not (kindIs "invalid" $item)) (or $open (hasKey $declared $key)) -}}
      {{- $json := include "rayhelm.pruned" (list $item (get $declared $key | default dict)) -}}
      {{- $parts = append $parts (printf "%s:%s" (toJson $key) $json) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{%s}" (join "," $parts) -}}
{{- else if kindIs "slice" $value -}}
  {{- range $item := $value -}}
    {{- if not (kindIs "invalid" $item) -}}
      {{- $parts = append $parts (include "rayhelm.pruned" (list $item ($schema.items | default dict))) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "[%s]" (join "," $parts) -}}
{{- else -}}
  {{- toJson $value -}}
{{- end -}}
{{- end -}}

{{/* (list $ KEY): a section of the release's keys as JSON, without nulls. It may be null itself. */}}
{{- define "rayhelm.section" -}}
{{- include "rayhelm.pruned" (list (get (first .).Values (last .) | default dict) dict) -}}
{{- end -}}

{{/*
A map as YAML that reads back the same. Helm trims the last newline and erases its marker for a
missing value wherever that stands, so text that this would change is written as JSON.
*/}}
{{- define "rayhelm.exactYaml" -}}
{{- $yaml := toYaml . -}}
{{- if eq (toJson .) ($yaml | replace "<no value>" "" | fromYaml | toJson) -}}
  {{- $yaml -}}
{{- else -}}
  {{- toPrettyJson . | include "rayhelm.escapedForYaml" -}}
{{- end -}}
{{- end -}}

{{/* JSON text, with the characters escaped that a YAML reader would refuse or fold. */}}
{{- define "rayhelm.escapedForYaml" -}}
{{- $json := . -}}
{{- range regexFindAll `[\x7f-\x9f\x{fffe}\x{ffff}]` $json -1 -}}
  {{- $json = replace . (printf "%+q" . | trimAll `"` | replace `\x` `\u00`) $json -}}
{{- end -}}
{{- $json -}}
{{- end -}}

{{/* A scalar as text. toString would write a million as 1e+06. */}}
{{- define "rayhelm.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* A map whose values Kubernetes wants as text, such as labels. */}}
{{- define "rayhelm.textMap" -}}
{{- $texts := dict -}}
{{- range $key, $value := . -}}
  {{- $_ := set $texts $key (include "rayhelm.text" $value) -}}
{{- end -}}
{{- include "rayhelm.exactYaml" $texts -}}
{{- end -}}
