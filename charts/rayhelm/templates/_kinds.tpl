{{/* What a release does where the administrator has installed only an earlier version's kinds. */}}

{{- define "rayhelm.askAdministrator" -}}
Have an administrator run: kubectl apply --server-side --force-conflicts -f deploy/admin.yaml
{{- end -}}

{{/* (list $ KIND): not empty when it is missing. Without any of our kinds, nothing is known yet. */}}
{{- define "rayhelm.lacksCrd" -}}
{{- $known := (first .).Capabilities.APIVersions -}}
{{- if and ($known.Has "cluster.ray.io/v1/RayCluster") (not ($known.Has (print "cluster.ray.io/v1/" (last .)))) }}true{{ end -}}
{{- end -}}

{{/*
(list $ KIND WHY): stops Helm before it changes anything. Only an upgrade is judged: Argo CD renders
every sync as an install, and applies the CRD afterwards.
*/}}
{{- define "rayhelm.requireCrd" -}}
{{- if and (first .).Release.IsUpgrade (include "rayhelm.lacksCrd" (initial .)) -}}
  {{- printf "%s, but the %s CRD is not installed. %s" (last .) (index . 1) (include "rayhelm.askAdministrator" .) | fail -}}
{{- end -}}
{{- end -}}

{{/*
Not empty when the release's Roles name RayRuns, and its operator, if it has one, serves them.
A tenant has no right on a kind that is not installed, and so could not grant one.
*/}}
{{- define "rayhelm.servesRuns" -}}
{{- $needed := or (include "rayhelm.clusterWide" .) (include "rayhelm.section" (list . "jobs") | fromJson) -}}
{{- $usual := or $needed (not (include "rayhelm.lacksCrd" (list . "RayRun"))) -}}
{{- if include "rayhelm.section" (list . "operator") | fromJson | dig "rayRuns" $usual }}true{{ end -}}
{{- end -}}
