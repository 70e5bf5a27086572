{{/* Not empty when a cluster of the release has `faultTolerance.volume`. */}}
{{- define "rayhelm.hasVolume" -}}
{{- range include "rayhelm.clusters" . | fromJson }}{{ if hasKey (.faultTolerance | default dict) "volume" }}true{{ end }}{{ end -}}
{{- end -}}

{{/*
Not empty when the release's Roles may write claims. They still may after the key is removed, until
the claim has gone. Whoever can install the preflight may look that up.
*/}}
{{- define "rayhelm.keepsClaims" -}}
{{- $usual := include "rayhelm.hasVolume" . -}}
{{- if and (not $usual) .Release.IsUpgrade (include "rayhelm.hookIsOn" (list . "preflight")) -}}
  {{- range $name, $_ := include "rayhelm.clusters" . | fromJson -}}
    {{- $usual = or $usual (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (print $name "-ray-gcs")) -}}
  {{- end -}}
{{- end -}}
{{- if include "rayhelm.section" (list . "operator") | fromJson | dig "volumeClaims" $usual }}true{{ end -}}
{{- end -}}
