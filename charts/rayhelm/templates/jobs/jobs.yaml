{{- $clusters := include "rayhelm.clusters" . | fromJson }}
{{- range $name, $job := include "rayhelm.jobs" . | fromJson }}
{{- include "rayhelm.requireCrd" (list $ "RayRun" "The release has `jobs`") }}
{{- $series := include "rayhelm.jobSeries" (list $ $name) }}
{{- $definition := pick $job "entrypoint" "cluster" "runtimeEnv" "files" "filesFrom" "entrypointResources" "metadata" "retries" "timeoutMinutes" }}
{{- $object := $series }}
{{- if not $job.schedule }}
  {{- /* A new name is a new run, so no chart may ever digest the same entry differently. */}}
  {{- $digest := toJson $definition | sha256sum | trunc 8 }}
  {{- $object = printf "%s-%s" $series $digest }}
  {{- $_ := set $definition "digest" $digest }}
{{- end }}
{{- $definition = merge $definition (pick $job "concurrencyPolicy" "priority") (dict "series" $series) }}
{{- /* Helm 4 sends JSON, which the API server reads as YAML. */}}
{{- $json := toJson $definition | include "rayhelm.escapedForYaml" }}
{{- $port := (get $clusters $job.cluster | include "rayhelm.servicePorts" | fromJson).dashboard }}
{{- $context := list $ $name $job $object }}
{{- $pod := include "rayhelm.jobPod" (list $ $name $job (get $clusters $job.cluster) $object) | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.jobLabels" $context | nindent 4 }}
data: {{- dict "job.json" $json "address" (printf "http://%s-ray-head:%d" $job.cluster (int $port)) | include "rayhelm.exactYaml" | nindent 2 }}
---
apiVersion: batch/v1
kind: {{ if $job.schedule }}CronJob{{ else }}Job{{ end }}
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.jobLabels" $context | nindent 4 }}
{{- if $job.schedule }}
spec:
  schedule: {{ $job.schedule | quote }}
  {{- with $job.timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  concurrencyPolicy: {{ $job.concurrencyPolicy | default "Forbid" }}
  suspend: {{ $job.suspend | default false }}
  successfulJobsHistoryLimit: {{ dig "keepRuns" 3 $job | int64 }}
  failedJobsHistoryLimit: {{ dig "keepRuns" 3 $job | int64 }}
  jobTemplate:
    metadata:
      labels: {{- include "rayhelm.jobLabels" $context | nindent 8 }}
    spec:
      {{- include "rayhelm.jobPolicy" $ | nindent 6 }}
      template: {{- toYaml $pod | nindent 8 }}
{{- else }}
  {{- /* A Job's pod and policy cannot change, so one that exists keeps its own. Argo CD: see docs/jobs.md. */}}
  {{- $existing := lookup "batch/v1" "Job" $.Release.Namespace $object }}
  {{- $first := dig "metadata" "annotations" "cluster.ray.io/pod-template" (toJson $pod) $existing }}
  {{- /* One of chart 0.2.0 needs its deadline too, since its pods cannot hear of a timeout. */}}
  {{- $kept := pick ($existing.spec | default dict) "completionMode" "backoffLimitPerIndex" "podFailurePolicy" "activeDeadlineSeconds" }}
  {{- $policy := include "rayhelm.jobPolicy" $ | fromYaml }}
  annotations:
    cluster.ray.io/pod-template: {{ toJson $first }}
spec:
  {{- if $job.suspend }}
  suspend: true
  {{- end }}
  {{- include "rayhelm.pruned" (list (mergeOverwrite $policy $kept) dict) | fromJson | toYaml | nindent 2 }}
  template: {{- fromJson $first | toYaml | nindent 4 }}
{{- end }}
{{- end }}
