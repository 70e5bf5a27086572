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
(list $ NAME): what a job's objects are named after. A CronJob's name must fit in 52, and a Job's
is also a host name.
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

{{/* (list $ NAME JOB): as JSON, the `name` of its ConfigMap and Job, and its `definition`. */}}
{{- define "rayhelm.jobIdentity" -}}
{{- $job := last . -}}
{{- $name := include "rayhelm.jobSeries" (initial .) -}}
{{- $definition := pick $job "entrypoint" "cluster" "runtimeEnv" "files" "filesFrom" "entrypointResources" "metadata" "retries" "timeoutMinutes" -}}
{{- $more := pick $job "concurrencyPolicy" "priority" | merge (dict "series" $name) -}}
{{- if not $job.schedule -}}
  {{- /* A new name is a new run, so no chart may ever digest the same entry differently. */ -}}
  {{- $_ := toJson $definition | sha256sum | trunc 8 | set $more "digest" -}}
  {{- $name = printf "%s-%s" $name $more.digest -}}
{{- end -}}
{{- dict "name" $name "definition" (merge $definition $more) | toJson -}}
{{- end -}}

{{/* (list $ NAME JOB): the labels of a job's objects. */}}
{{- define "rayhelm.jobLabels" -}}
{{ include "rayhelm.labels" (list (first .) "job") }}
cluster.ray.io/job: {{ index . 1 | quote }}
cluster.ray.io/job-cluster: {{ (index . 2).cluster | quote }}
{{- end -}}

{{/*
A Job's spec but for its pod. The operator makes the retries and
keeps the timeout, so only a pod that exits with its run's code ends the Job. Any other is replaced.
*/}}
{{- define "rayhelm.jobPolicy" -}}
completionMode: NonIndexed
completions: 1
backoffLimit: 2147483647
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    {{- /* Killed, told to end, or on a node that rebooted. The pod itself never exits with these. */}}
    - action: Ignore
      onExitCodes: {containerName: job, operator: In, values: [137, 143, 255]}
    - action: FailJob
      onExitCodes: {containerName: job, operator: NotIn, values: [137, 143, 255]}
{{- end -}}

{{/* (list $ NAME JOB CLUSTER OBJECT-NAME): the pod. */}}
{{- define "rayhelm.jobPod" -}}
{{- $ := first . -}}
{{- $job := index . 2 -}}
{{- $cluster := index . 3 -}}
{{- $token := include "rayhelm.tokenSecret" (list $job.cluster $cluster) | fromJson -}}
{{- $metadata := include "rayhelm.podMetadata" (list $ "job" "hooks") | fromYaml -}}
{{- $_ := set $metadata.labels "cluster.ray.io/job" (index . 1) -}}
{{- $_ := set $metadata.labels "cluster.ray.io/job-cluster" $job.cluster -}}
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "rayhelm.podSpec" $ | nindent 2 }}
  {{- $resources := (include "rayhelm.section" (list $ "hooks") | fromJson).resources | default dict }}
  containers:
    - name: job
      command: {{ include "rayhelm.command" (list $ "rayhelm.jobs") }}
      {{- include "rayhelm.container" (list $ list) | nindent 6 }}
      resources: {{- toYaml $resources | nindent 8 }}
      volumeMounts:
        {{- include "rayhelm.volumeMounts" (list $ "jobs") | nindent 8 }}
        - {name: job, mountPath: /etc/rayhelm/job, readOnly: true}
        - {name: run, mountPath: /etc/rayhelm/run, readOnly: true}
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
    {{- /* The pod has no credentials, so the operator tells it of its run in an annotation. */}}
    - name: run
      downwardAPI:
        items:
          - path: news.json
            fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['cluster.ray.io/run-status']"}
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
