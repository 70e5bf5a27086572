{{- if not .Values.clusterOnly }}
apiVersion: rbac.authorization.k8s.io/v1
{{- if include "rayhelm.clusterWide" . }}
kind: ClusterRole
metadata:
  name: {{ include "rayhelm.clusterRoleName" . }}
{{- else }}
kind: Role
metadata:
  name: {{ include "rayhelm.name" (list . "operator") }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
  labels: {{- include "rayhelm.labels" (list . "operator") | nindent 4 }}
rules:
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # Update puts back an edited head Service. Its owner reference deletes it.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update]
  # Each cluster's token: made once, and read to call the GCS.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  {{- if and (include "rayhelm.anyHasTls" .) (not (include "rayhelm.servesRuns" .)) }}
  # Certificates are renewed by making their Secrets anew.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # A Job without pods records a cluster's keys in Redis, so that they can go after the cluster.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  {{- if include "rayhelm.keepsNetworkPolicies" . }}
  # The default policy of a cluster whose Ray ignores the token. It must widen none of the others.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch, create, update, delete]
  {{- end }}
  {{- if include "rayhelm.keepsClaims" . }}
  # The claim of faultTolerance.volume. Patch grows it, and it is deleted with the key.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  {{- end }}
  # Whoever holds this Lease serves the namespace. RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rayhelm-operator]
    verbs: [get, update, delete]
  {{- if include "rayhelm.clusterWide" . }}
  # The replicas share the namespaces through this one. To give it an owner takes delete.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "rayhelm.name" (list . "operator") }}]
    verbs: [get, update, delete]
  {{- end }}
  {{- if or (include "rayhelm.servesRuns" .) (include "rayhelm.servesRayServices" .) }}
  # A Job's definition, and what filesFrom names.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- end }}
  {{- if include "rayhelm.servesRuns" . }}
  # It makes the record of each Job and of each `ray job submit`, and removes old ones.
  - apiGroups: [cluster.ray.io]
    resources: [rayruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.ray.io]
    resources: [rayruns/status]
    verbs: [patch]
  # The templates of one-offs that are not part of their release.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  # A run's variables and folder go when it ends.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rayhelm-runs]
    verbs: [get, update, delete]
  {{- end }}
  {{- /* Nobody can grant a right that they lack, so these are asked only of those who use them. */}}
  {{- if include "rayhelm.servesRayServices" . }}
  - apiGroups: [cluster.ray.io]
    resources: [rayservices]
    verbs: [get, list, watch]
  - apiGroups: [cluster.ray.io]
    resources: [rayservices/status]
    verbs: [patch]
  # A RayService's own clusters.
  - apiGroups: [cluster.ray.io]
    resources: [rayclusters]
    verbs: [create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update]
  # A Serve Service that was given another name.
  - apiGroups: [""]
    resources: [services]
    verbs: [delete]
  # A Lease of their own, since the namespace's clusters may be with an operator that lacks these rights.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rayhelm-services]
    verbs: [get, update, delete]
  {{- end }}
{{- end }}
