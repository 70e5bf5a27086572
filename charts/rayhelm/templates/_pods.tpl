{{/* What all pods that run our code share. */}}
{{- define "rayhelm.podSpec" -}}
{{- $operator := include "rayhelm.section" (list . "operator") | fromJson -}}
{{- $security := include "rayhelm.restrictedPod" . | fromYaml -}}
{{- include "rayhelm.mergeInto" (list $security ($operator.podSecurityContext | default dict)) -}}
{{- if include "rayhelm.carriesCode" . }}{{ include "rayhelm.joinRayGroup" $security }}{{ end -}}
enableServiceLinks: false
securityContext: {{- include "rayhelm.typed" (list . "PodSecurityContext" $security) | nindent 2 }}
{{- with $operator.imagePullSecrets }}
imagePullSecrets: {{- include "rayhelm.pullSecrets" . | nindent 2 }}
{{- end }}
{{- with $operator.nodeSelector }}
nodeSelector: {{- include "rayhelm.textMap" . | nindent 2 }}
{{- end }}
tolerations: {{- include "rayhelm.tolerations" $operator | fromJsonArray | list $ "[]Toleration" | include "rayhelm.typed" | nindent 2 }}
{{- end -}}

{{/* Kubernetes would leave the pod on a lost node for 5 minutes. The first that matches counts. */}}
{{- define "rayhelm.tolerations" -}}
{{- $all := .tolerations | default list -}}
{{- $keys := list -}}
{{- range $all }}{{ $keys = append $keys .key }}{{ end -}}
{{- range list "node.kubernetes.io/unreachable" "node.kubernetes.io/not-ready" -}}
  {{- if not (has . $keys) -}}
    {{- $all = prepend $all (dict "key" . "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 5) -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* (list $ ENV): what their containers share. */}}
{{- define "rayhelm.container" -}}
{{- $operator := include "rayhelm.section" (list (first .) "operator") | fromJson -}}
{{- $env := concat (last .) ($operator.env | default list) -}}
image: {{ include "rayhelm.image" (first .) | quote }}
{{- with $operator.imagePullPolicy }}
imagePullPolicy: {{ . | quote }}
{{- end }}
{{- if $env }}
env: {{- include "rayhelm.typed" (list (first .) "[]EnvVar" $env) | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- include "rayhelm.restrictedContainer" . | nindent 2 }}
  readOnlyRootFilesystem: true
{{- end -}}

{{/* No user and no group: OpenShift assigns them. */}}
{{- define "rayhelm.restrictedPod" -}}
runAsNonRoot: true
seccompProfile:
  type: RuntimeDefault
{{- end -}}

{{/*
Adds group 100 to a pod's security context: the official Ray image keeps Python where only its own
user and that group can read it. An empty list opts out, for a policy that allows no such group.
*/}}
{{- define "rayhelm.joinRayGroup" -}}
{{- if or .supplementalGroups (not (hasKey . "supplementalGroups")) -}}
  {{- $_ := append (.supplementalGroups | default list) (float64 100) | uniq | set . "supplementalGroups" -}}
{{- end -}}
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
{{- if eq (last .) "hooks" }}{{ include "rayhelm.leaveMeshes" $section }}{{ end -}}
labels: {{- merge $selector ($section.podLabels | default dict) | include "rayhelm.textMap" | nindent 2 }}
{{- /* Or its emptyDir would keep the Cluster Autoscaler from removing its node. */}}
{{- $ours := dict }}
{{- if has (index . 1) (list "operator" "job") }}{{ $ours = dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" }}{{ end }}
{{- with mergeOverwrite $ours ($section.podAnnotations | default dict) }}
annotations: {{- include "rayhelm.textMap" . | nindent 2 }}
{{- end }}
{{- end -}}

{{/*
A Job beside a mesh's sidecar never ends. Adds each mesh's opt-out to a section's podLabels or
podAnnotations, unless the user has set that key in either.
*/}}
{{- define "rayhelm.leaveMeshes" -}}
{{- $section := . -}}
{{- $given := merge dict (.podLabels | default dict) (.podAnnotations | default dict) -}}
{{- range $place, $optOuts := dict
  "podLabels" (dict "sidecar.istio.io/inject" "false" "kuma.io/sidecar-injection" "disabled")
  "podAnnotations" (dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false")
-}}
  {{- $own := get $section $place | default dict -}}
  {{- range $key, $value := $optOuts -}}
    {{- if not (hasKey $given $key) }}{{ $_ := set $own $key $value }}{{ end -}}
  {{- end -}}
  {{- $_ := set $section $place $own -}}
{{- end -}}
{{- end -}}
