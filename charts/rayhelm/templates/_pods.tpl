{{/* What the operator's pods and the hooks' share. */}}
{{- define "rayhelm.podSpec" -}}
{{- $operator := include "rayhelm.section" (list . "operator") | fromJson -}}
{{- $security := include "rayhelm.restrictedPod" . | fromYaml -}}
{{- include "rayhelm.mergeInto" (list $security ($operator.podSecurityContext | default dict)) -}}
enableServiceLinks: false
securityContext: {{- toYaml $security | nindent 2 }}
{{- with $operator.imagePullSecrets }}
imagePullSecrets: {{- include "rayhelm.pullSecrets" . | nindent 2 }}
{{- end }}
{{- with $operator.nodeSelector }}
nodeSelector: {{- include "rayhelm.textMap" . | nindent 2 }}
{{- end }}
{{- with $operator.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* (list $ ENV): what their containers share. */}}
{{- define "rayhelm.container" -}}
{{- $operator := include "rayhelm.section" (list (first .) "operator") | fromJson -}}
{{- $env := last . -}}
{{- range $operator.env -}}
  {{- if hasKey . "value" }}{{ $_ := set . "value" (include "rayhelm.text" .value) }}{{ end -}}
  {{- $env = append $env . -}}
{{- end -}}
image: {{ required (include "rayhelm.imageMissing" .) $operator.image | quote }}
{{- with $operator.imagePullPolicy }}
imagePullPolicy: {{ . | quote }}
{{- end }}
env: {{- toYaml $env | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- include "rayhelm.restrictedContainer" . | nindent 2 }}
  readOnlyRootFilesystem: true
{{- end -}}

{{- define "rayhelm.imageMissing" -}}
operator.image is not set, and no image is published. In a clone of rayhelm run `docker build -t REGISTRY/rayhelm:{{ (first .).Chart.AppVersion }} .` and `docker push REGISTRY/rayhelm:{{ (first .).Chart.AppVersion }}`, then add `--set operator.image=REGISTRY/rayhelm:{{ (first .).Chart.AppVersion }}`. It runs the hooks too, so clusterOnly needs it as well.
{{- end -}}

{{/* No user and no group: OpenShift assigns them. */}}
{{- define "rayhelm.restrictedPod" -}}
runAsNonRoot: true
seccompProfile:
  type: RuntimeDefault
{{- end -}}

{{- define "rayhelm.restrictedContainer" -}}
allowPrivilegeEscalation: false
capabilities:
  drop: [ALL]
{{- end -}}

{{/* A list of names, or of {name: ...}, as Kubernetes wants it. */}}
{{- define "rayhelm.pullSecrets" -}}
{{- $secrets := list -}}
{{- range compact . -}}
  {{- $name := . -}}
  {{- if kindIs "map" . }}{{ $name = .name }}{{ end -}}
  {{- $secrets = append $secrets (dict "name" (include "rayhelm.text" $name)) -}}
{{- end -}}
{{- uniq $secrets | toYaml -}}
{{- end -}}

{{/* (list $ COMPONENT SECTION): a pod's metadata. The user's labels never displace the selector's. */}}
{{- define "rayhelm.podMetadata" -}}
{{- $section := include "rayhelm.section" (list (first .) (last .)) | fromJson -}}
{{- $selector := include "rayhelm.selector" (initial .) | fromYaml -}}
labels: {{- merge $selector ($section.podLabels | default dict) | include "rayhelm.textMap" | nindent 2 }}
{{- with $section.podAnnotations }}
annotations: {{- include "rayhelm.textMap" . | nindent 2 }}
{{- end }}
{{- end -}}
