{{- if include "rayhelm.hookIsOn" (list . "cleanup") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "rayhelm.hookMetadata" (list . "cleanup" -2) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list, delete]
  {{- if include "rayhelm.clusters" . | regexMatch `"(queue|kueue\.x-k8s\.io/queue-name)":` }}
  # Kueue's finalizer can outlast a group that was never admitted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  # A failed preflight leaves its Job, and a cluster with Redis the record of its keys.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, delete]
  # The pod that removes those keys.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create]
  {{- if include "rayhelm.keepsNetworkPolicies" . }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, delete]
  {{- end }}
  {{- if include "rayhelm.keepsClaims" . }}
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, delete]
  {{- end }}
  # By name, since a list would show every Secret's content.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ include "rayhelm.ownSecrets" . | splitList " " | toJson }}
    verbs: [get, delete]
  # A preflight that failed or was interrupted may leave its code.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ include "rayhelm.codeNames" (list . "preflight") | splitList " " | toJson }}
    verbs: [get, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rayhelm-operator, rayhelm-services, rayhelm-runs]
    verbs: [get, delete]
  # Argo CD can forget this hook, which therefore makes its Job the owner of its other objects.
  {{- $own := include "rayhelm.name" (list . "cleanup") }}
  - {apiGroups: [batch], resources: [jobs], resourceNames: [{{ $own }}], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ $own }}], verbs: [patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], resourceNames: [{{ $own }}], verbs: [patch, delete]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ include "rayhelm.codeNames" (list . "cleanup") | splitList " " | toJson }}
    verbs: [patch, delete]
  # A cluster whose RayCluster still exists is spared.
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    verbs: [get, list]
  {{- if include "rayhelm.hasServe" . }}
  # So is a RayService. One that is gone may leave its clusters and its budget.
  - apiGroups: [cluster.ray.io]
    resources: [rayservices]
    verbs: [list]
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    verbs: [delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, delete]
  {{- end }}
  {{- if include "rayhelm.servesRuns" . }}
  # The records of runs have no owner, so that they outlive their cluster.
  - apiGroups: [cluster.ray.io]
    resources: [rayruns]
    verbs: [list, delete]
  {{- end }}
---
{{ include "rayhelm.hookAccount" (list . "cleanup") }}
{{- end }}
