{{/* The release's jobs as JSON, without nulls, each with its `cluster` and with runtimeEnv as a map. */}}
{{- define "rayhelm.jobs" -}}
{{- $clusters := include "rayhelm.clusters" . | fromJson | keys | sortAlpha -}}
{{- $jobs := include "rayhelm.section" (list . "jobs") | fromJson -}}
{{- range $name, $job := $jobs -}}
  {{- if not (hasKey $job "entrypoint") -}}
    {{- printf "jobs.%s has no entrypoint. Add the command that Ray should run." $name | fail -}}
  {{- end -}}
  {{- $cluster := include "rayhelm.text" (dig "cluster" (join " " $clusters) $job) -}}
  {{- if not (has $cluster $clusters) -}}
    {{- printf "jobs.%s.cluster must name a cluster of this release: %s." $name (join ", " $clusters | default "it has none") | fail -}}
  {{- end -}}
  {{- $_ := set $job "cluster" $cluster -}}
  {{- if kindIs "string" $job.runtimeEnv -}}
    {{- $parsed := fromYaml $job.runtimeEnv -}}
    {{- with $parsed.Error }}{{ printf "jobs.%s.runtimeEnv is not a map in YAML: %s" $name . | fail }}{{ end -}}
    {{- $_ := include "rayhelm.pruned" (list $parsed dict) | fromJson | set $job "runtimeEnv" -}}
  {{- end -}}
{{- end -}}
{{- toJson $jobs -}}
{{- end -}}

{{/*
(list $ NAME): what a job's objects are named after. A CronJob's name must fit in 52, a Job's is
also a host name, and the alert knows a Job by the `-ray-job-` in it.
*/}}
{{- define "rayhelm.jobSeries" -}}
{{- $release := (first .).Release.Name -}}
{{- $name := printf "%s-ray-job-%s" $release (last .) -}}
{{- if or (gt (len $name) 52) (not (regexMatch "^[a-z0-9-]*[a-z0-9]$" $name)) -}}
  {{- $short := printf "%s-ray-job-%s" (trunc 16 $release) (trunc 18 (last .)) | lower -}}
  {{- $name = printf "%s-%s" (regexReplaceAll "[^a-z0-9]+" $short "-" | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* (list $ NAME JOB OBJECT-NAME): the labels of a job's objects. */}}
{{- define "rayhelm.jobLabels" -}}
{{ include "rayhelm.labels" (list (first .) "job") }}
cluster.ray.io/job: {{ index . 1 | quote }}
cluster.ray.io/job-cluster: {{ (index . 2).cluster | quote }}
{{- end -}}

{{/*
JOB: a Job's spec but for its pod. The pod makes the retries and keeps the timeout, so its end is
the Job's, unless it was made to leave (python/rayhelm/jobs/pod.py). Only an indexed Job tells a
pod how many failed before it: those that were ignored may have submitted, the counted ones not.
*/}}
{{- define "rayhelm.jobPolicy" -}}
completionMode: Indexed
completions: 1
backoffLimitPerIndex: 100
podFailurePolicy:
  rules:
    - action: Count
      onExitCodes: {containerName: job, operator: In, values: [143]}
    - action: FailJob
      onExitCodes: {containerName: job, operator: NotIn, values: [137, 143]}
    - action: Count
      onPodConditions:
        - {type: PodScheduled, status: "False"}
        - {type: Initialized, status: "False"}
    - action: Ignore
      onExitCodes: {containerName: job, operator: In, values: [137]}
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
{{- with .timeoutMinutes }}
{{- /* For a pod that never starts. It comes late because it deletes the pod with its log. */}}
activeDeadlineSeconds: {{ mulf . 60 | ceil | int64 | add 600 }}
{{- end }}
{{- end -}}

{{/* (list $ NAME JOB CLUSTER OBJECT-NAME): the pod. */}}
{{- define "rayhelm.jobPod" -}}
{{- $ := first . -}}
{{- $job := index . 2 -}}
{{- $cluster := index . 3 -}}
{{- $token := include "rayhelm.tokenSecret" (list $job.cluster $cluster) | fromJson -}}
{{- $env := list -}}
{{- range $variable, $field := dict
  "RAYHELM_JOB" "labels['batch.kubernetes.io/job-name']"
  "RAYHELM_JOB_UID" "labels['batch.kubernetes.io/controller-uid']"
  "RAYHELM_PODS_IDLE" "annotations['batch.kubernetes.io/job-index-failure-count']"
  "RAYHELM_PODS_AT_WORK" "annotations['batch.kubernetes.io/job-index-ignored-failure-count']"
-}}
  {{- $source := dict "fieldRef" (dict "apiVersion" "v1" "fieldPath" (print "metadata." $field)) -}}
  {{- $env = append $env (dict "name" $variable "valueFrom" $source) -}}
{{- end -}}
{{- $metadata := include "rayhelm.podMetadata" (list $ "job" "hooks") | fromYaml -}}
{{- $_ := set $metadata.labels "cluster.ray.io/job" (index . 1) -}}
{{- $default := dict "kubectl.kubernetes.io/default-container" "job" -}}
{{- $_ := merge ($metadata.annotations | default dict) $default | set $metadata "annotations" -}}
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "rayhelm.podSpec" $ | nindent 2 }}
  {{- $resources := (include "rayhelm.section" (list $ "hooks") | fromJson).resources | default dict }}
  {{- /* Without it, a pod that ends while it pulls its image looks like one that was killed at work. */}}
  initContainers:
    - name: start
      command: [python, -S, -c, pass]
      {{- include "rayhelm.container" (list $ list) | nindent 6 }}
      resources: {{- toYaml $resources | nindent 8 }}
  containers:
    - name: job
      command: {{ include "rayhelm.command" (list $ "rayhelm.jobs") }}
      {{- include "rayhelm.container" (list $ $env) | nindent 6 }}
      resources: {{- toYaml $resources | nindent 8 }}
      volumeMounts:
        {{- include "rayhelm.volumeMounts" (list $ "jobs") | nindent 8 }}
        - {name: job, mountPath: /etc/rayhelm/job, readOnly: true}
        {{- if $token }}
        - {name: token, mountPath: /etc/rayhelm/token, readOnly: true}
        {{- end }}
        {{- if $job.filesFrom }}
        - {name: files, mountPath: /etc/rayhelm/files, readOnly: true}
        {{- end }}
  volumes:
    {{- include "rayhelm.volumes" (list $ "jobs") | nindent 4 }}
    - name: job
      configMap:
        name: {{ last . }}
    {{- with $token }}
    - name: token
      secret:
        secretName: {{ .name | quote }}
        items:
          - {key: {{ .key | quote }}, path: token}
    {{- end }}
    {{- with $job.filesFrom }}
    - name: files
      configMap:
        name: {{ include "rayhelm.text" . | quote }}
    {{- end }}
{{- end -}}
