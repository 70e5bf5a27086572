{{/*
(list $ JOB EXISTING): not empty when a one-off's Job is part of the release. One that exists stays as
it was made, since the other way would delete it. Flux waits for each Job of a release by default,
and fails the release for good when one outlasts its timeout.
*/}}
{{- define "rayhelm.isInRelease" -}}
{{- $known := (first .).Capabilities -}}
{{- $isFlux := and (not (include "rayhelm.isHelmCommand" (first .))) ($known.APIVersions.Has "helm.toolkit.fluxcd.io/v2") -}}
{{- if last . -}}
  {{- if not (last .).metadata.ownerReferences }}true{{ end -}}
{{- else if dig "wait" (not $isFlux) (index . 1) }}true
{{- end -}}
{{- end -}}

{{/* (list $ POD): a digest of all that Kubernetes lets nobody change in a Job. */}}
{{- define "rayhelm.podDigest" -}}
{{- print (include "rayhelm.jobPolicy" (first .)) (toJson (last .)) | sha256sum | trunc 12 -}}
{{- end -}}

{{/*
As JSON, the digest that each one-off's Job is to have, or "" if the operator makes it. It leaves out
those that the chart could look up, and therefore keeps as they are.
*/}}
{{- define "rayhelm.wantedPods" -}}
{{- $clusters := include "rayhelm.clusters" . | fromJson -}}
{{- $wanted := dict -}}
{{- range $name, $job := include "rayhelm.jobs" . | fromJson -}}
  {{- $object := (include "rayhelm.jobIdentity" (list $ $name $job) | fromJson).name -}}
  {{- if or $job.schedule (lookup "batch/v1" "Job" $.Release.Namespace $object) -}}
  {{- else if include "rayhelm.isInRelease" (list $ $job dict) -}}
    {{- $pod := include "rayhelm.jobPod" (list $ $name $job (get $clusters $job.cluster) $object) | fromYaml -}}
    {{- $_ := include "rayhelm.podDigest" (list $ $pod) | set $wanted $object -}}
  {{- else -}}
    {{- $_ := set $wanted $object "" -}}
  {{- end -}}
{{- end -}}
{{- toJson $wanted -}}
{{- end -}}
