{{- $clusters := include "rayhelm.clusters" . | fromJson }}
{{- range $name, $job := include "rayhelm.jobs" . | fromJson }}
{{- include "rayhelm.requireCrd" (list $ "RayRun" "The release has `jobs`") }}
{{- $identity := include "rayhelm.jobIdentity" (list $ $name $job) | fromJson }}
{{- $object := $identity.name }}
{{- /* Helm 4 sends JSON, which the API server reads as YAML. */}}
{{- $json := toJson $identity.definition | include "rayhelm.escapedForYaml" }}
{{- $port := (get $clusters $job.cluster | include "rayhelm.servicePorts" | fromJson).dashboard }}
{{- $labels := include "rayhelm.jobLabels" (list $ $name $job) }}
{{- $pod := include "rayhelm.jobPod" (list $ $name $job (get $clusters $job.cluster) $object) | fromYaml }}
{{- $existing := dict }}
{{- if not $job.schedule }}{{ $existing = lookup "batch/v1" "Job" $.Release.Namespace $object }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
data: {{- dict "job.json" $json "address" (printf "http://%s-ray-head:%d" $job.cluster (int $port)) | include "rayhelm.exactYaml" | nindent 2 }}
---
apiVersion: batch/v1
{{- if and (not $job.schedule) (include "rayhelm.isInRelease" (list $ $job $existing)) }}
  {{- $_ := include "rayhelm.podDigest" (list $ $pod) | set $pod.metadata.annotations "cluster.ray.io/pod-digest" }}
  {{- /* A Job's pod and policy cannot change, so one that exists keeps its own. */}}
  {{- $first := dig "metadata" "annotations" "cluster.ray.io/pod-template" (toJson $pod) $existing }}
  {{- /* One of chart 0.2.0 needs its deadline too, since its pods cannot hear of a timeout. */}}
  {{- $kept := pick ($existing.spec | default dict) "completionMode" "backoffLimitPerIndex" "podFailurePolicy" "activeDeadlineSeconds" }}
  {{- $policy := include "rayhelm.jobPolicy" $ | fromYaml }}
kind: Job
metadata:
  name: {{ $object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    cluster.ray.io/pod-template: {{ toJson $first }}
spec:
  {{- if $job.suspend }}
  suspend: true
  {{- end }}
  {{- include "rayhelm.pruned" (list (mergeOverwrite $policy $kept) dict) | fromJson | toYaml | nindent 2 }}
  template: {{- fromJson $first | toYaml | nindent 4 }}
{{- else }}
kind: CronJob
metadata:
  name: {{ $identity.definition.series }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  {{- if not $job.schedule }}
  annotations:
    cluster.ray.io/makes-job: {{ $object }}
  {{- end }}
spec:
  {{- /* Without a schedule it is only the template from which the operator makes that Job. */}}
  schedule: {{ $job.schedule | default "@yearly" | quote }}
  suspend: {{ or (not $job.schedule) $job.suspend | default false }}
  {{- with $job.timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  concurrencyPolicy: {{ $job.concurrencyPolicy | default "Forbid" }}
  successfulJobsHistoryLimit: {{ dig "keepRuns" 3 $job | int64 }}
  failedJobsHistoryLimit: {{ dig "keepRuns" 3 $job | int64 }}
  jobTemplate:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- if and (not $job.schedule) $job.suspend }}
      suspend: true
      {{- end }}
      {{- include "rayhelm.jobPolicy" $ | nindent 6 }}
      template: {{- toYaml $pod | nindent 8 }}
{{- end }}
{{- end }}
