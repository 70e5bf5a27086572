{{- if include "rayhelm.hookIsOn" (list . "preflight") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "rayhelm.hookMetadata" (list . "preflight" -2) | nindent 2 }}
rules:
  # Flux shows no log, so it is told of errors in Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Every other create is a dry run, for which RBAC has no verb of its own.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create]
  # Whether what the pods name exists.
  - apiGroups: [""]
    resources: [secrets, serviceaccounts, persistentvolumeclaims]
    verbs: [get]
  {{- if include "rayhelm.keepsClaims" . }}
  # Grants nothing. Whoever could not grant these later is stopped here, and told this name.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    resourceNames: ["faultTolerance.volume needs these rights: have an administrator grant them"]
    verbs: [list, create, patch, delete]
  # Whether the claim would be accepted, and get a StorageClass.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create]
  {{- end }}
  # Whether clusterOnly has an operator.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  # Which clusters an upgrade would remove, and whether the installed CRD would drop a field.
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    verbs: [list, create]
  {{- if include "rayhelm.hasServe" . }}
  - apiGroups: [cluster.ray.io]
    resources: [rayservices]
    verbs: [list, create]
  {{- end }}
  {{- $last := printf "sh.helm.release.v1.%s.v%d" .Release.Name (sub .Release.Revision 1) }}
  {{- if and .Release.IsUpgrade (lookup "v1" "Secret" .Release.Namespace $last | dig "metadata" "labels" "status" "" | eq "failed") }}
  # What only the failed upgrade before this one has.
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters{{ if not (include "rayhelm.lacksCrd" (list . "RayService")) }}, rayservices{{ end }}]
    verbs: [get, delete]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, delete]
  {{- end }}
  {{- if include "rayhelm.servesRuns" . }}
  {{- $hasJobs := include "rayhelm.jobs" . | fromJson }}
  {{- if $hasJobs }}
  # Whether their CRD is this chart's. And under Argo CD, it removes a one-off's Job that is to get
  # another pod, once it has marked the run to go on.
  - apiGroups: [cluster.ray.io]
    resources: [rayruns]
    verbs: [get, create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, delete]
  {{- end }}
  # Grants nothing. Whoever has no rights on RayRuns is stopped here, before any change, and
  # Kubernetes' refusal quotes this name.
  - apiGroups: [cluster.ray.io]
    resources: [rayruns]
    resourceNames:
      - {{ print (include "rayhelm.askAdministrator" .) (empty $hasJobs | ternary " (or set operator.rayRuns=false)" "") | quote }}
    verbs: [get]
  {{- end }}
---
{{ include "rayhelm.hookAccount" (list . "preflight") }}
{{- end }}
