{{/* (list $ COMPONENT WEIGHT): the metadata of one of a hook's objects. */}}
{{- define "rayhelm.hookMetadata" -}}
{{- $component := index . 1 -}}
name: {{ include "rayhelm.name" (initial .) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "rayhelm.labels" (initial .) | nindent 2 }}
annotations:
  helm.sh/hook: {{ get (dict "preflight" "pre-install,pre-upgrade" "cleanup" "post-delete") $component }}
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{/*
(list $ COMPONENT): a hook's ServiceAccount and its binding to the Role of the same name. The hooks
share none, because Argo CD before 3.3.3 knows a post-delete hook only if it is nothing else. The
account comes before all else, so that OpenShift has the most time to give it a pull Secret.
*/}}
{{- define "rayhelm.hookAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rayhelm.hookMetadata" (append . -3) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "rayhelm.hookMetadata" (append . -1) | nindent 2 }}
{{ include "rayhelm.bindOwnRole" . }}
{{- end -}}

{{/* (list $ COMPONENT ENV): a hook's Job, up to the end of its container's volumeMounts. */}}
{{- define "rayhelm.hookJob" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $env := prepend (last .) (dict "name" "RAYHELM_RELEASE" "value" $.Release.Name) -}}
{{- $env = append $env (dict "name" "RAYHELM_HOOK" "value" (include "rayhelm.name" (list $ $component))) -}}
{{- $seconds := include "rayhelm.hookSeconds" $ -}}
{{- $mayLackPullSecret := include "rayhelm.pullsByAccount" $ -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "rayhelm.hookMetadata" (list $ $component 0) | nindent 2 }}
    {{- if include "rayhelm.showsLogs" $ }}
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
    {{- end }}
spec:
  activeDeadlineSeconds: {{ $seconds }}
  {{- if $mayLackPullSecret }}
  # A pod that is too early never gets its pull Secret, so it makes way for another.
  backoffLimit: 4
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [1]}
  {{- else }}
  backoffLimit: 0
  {{- end }}
  template:
    metadata: {{- include "rayhelm.podMetadata" (list $ $component "hooks") | nindent 6 }}
    spec:
      serviceAccountName: {{ include "rayhelm.name" (list $ $component) }}
      restartPolicy: Never
      {{- if $mayLackPullSecret }}
      activeDeadlineSeconds: {{ div $seconds 5 | max 1 }}
      {{- end }}
      terminationGracePeriodSeconds: 5
      {{- include "rayhelm.podSpec" $ | nindent 6 }}
      containers:
        - name: {{ $component }}
          command: {{ include "rayhelm.command" (list $ (print "rayhelm_hooks." $component)) }}
          {{- include "rayhelm.container" (list $ $env) | nindent 10 }}
          {{- with (include "rayhelm.section" (list $ "hooks") | fromJson).resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts: {{- include "rayhelm.volumeMounts" (list $ $component) | nindent 12 }}
{{- end -}}

{{/* The linker stamps a commit into Helm's own command, and none into a program that imports Helm. */}}
{{- define "rayhelm.isHelmCommand" -}}
{{- .Capabilities.HelmVersion.GitCommit -}}
{{- end -}}

{{/* Not empty when Helm is to print the hooks' logs. The request crashes Flux's helm-controller. */}}
{{- define "rayhelm.showsLogs" -}}
{{- $isCommand := include "rayhelm.isHelmCommand" . -}}
{{- if include "rayhelm.section" (list . "hooks") | fromJson | dig "showLogs" $isCommand }}true{{ end -}}
{{- end -}}

{{/*
Not empty when the image is in OpenShift's own registry and the values name no pull Secret. A pod
then copies its ServiceAccount's as it is created, and a new account gets one only after a while.
*/}}
{{- define "rayhelm.pullsByAccount" -}}
{{- $named := (include "rayhelm.section" (list . "operator") | fromJson).imagePullSecrets -}}
{{- $internal := include "rayhelm.image" . | hasPrefix "image-registry.openshift-image-registry.svc" -}}
{{- if and $internal (not $named) }}true{{ end -}}
{{- end -}}

{{/* What is no positive number gets the default, so that the preflight can run and say so. */}}
{{- define "rayhelm.hookSeconds" -}}
{{- max 0 ((include "rayhelm.section" (list . "hooks") | fromJson).timeoutSeconds | int64) | default 600 -}}
{{- end -}}

{{/* (list $ COMPONENT): not empty unless that hook is turned off. */}}
{{- define "rayhelm.hookIsOn" -}}
{{- if include "rayhelm.section" (list (first .) "hooks") | fromJson | dig (last .) true }}true{{ end -}}
{{- end -}}

{{/* The names of the Secrets that the release may leave behind, with spaces between. */}}
{{- define "rayhelm.ownSecrets" -}}
{{- range $name, $_ := include "rayhelm.clusters" . | fromJson }}{{ $name }}-ray-token {{ end -}}
{{- include "rayhelm.name" (list . "preflight") -}}
{{- end -}}
