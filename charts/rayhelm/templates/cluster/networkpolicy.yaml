{{- /* `rayhelm run --values` makes the same in manifests/network_policy.py, and a test holds them equal. */}}
{{- range $name, $cluster := include "rayhelm.clusters" . | fromJson }}
{{- $policy := $cluster.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- /* Names follow a start command that moves a port. Numbers serve a podConfig that renames one. */}}
{{- $ports := list "client" 10001 "dashboard" 8265 8000 }}
{{- range $cluster.headServicePorts }}
{{- $target := .targetPort | default .port }}
{{- $ports = append $ports (int $target | default $target) }}
{{- end }}
{{- range $port, $number := (include "rayhelm.serveService" (list $name $cluster) | fromJson).ports }}
{{- $ports = concat $ports (list (print "proxy-" $port) (int $number)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ print $name "-ray" | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.labels" (list $ "cluster") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{ include "rayhelm.rayPodLabel" (list $name $cluster) }}
  policyTypes: [Ingress]
  ingress:
    # Ray's nodes talk to each other on ports of their own choosing.
    - from:
        - podSelector:
            matchLabels:
              {{ include "rayhelm.rayPodLabel" (list $name $cluster) }}
    # Any operator may hold the namespace's Lease, a shared one too. It asks the raylets what
    # they own, and these choose their ports.
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rayhelm
              app.kubernetes.io/component: operator
          {{- with $policy.operatorNamespace }}
          namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ . | quote }}
          {{- else }}
          namespaceSelector: {}
          {{- end }}
    # With helm test always a peer, the list is never empty, which would admit everyone.
    - from:
        - podSelector:
            matchLabels: {{- include "rayhelm.selector" (list $ "smoke") | nindent 14 }}
        {{- if include "rayhelm.jobs" $ | fromJson }}
        - podSelector:
            matchLabels: {{- include "rayhelm.selector" (list $ "job") | nindent 14 }}
        {{- end }}
        {{- with dig "clients" (list (dict "podSelector" dict)) $policy }}
        {{- include "rayhelm.typed" (list $ "[]NetworkPolicyPeer" .) | nindent 8 }}
        {{- end }}
      ports:
        {{- range uniq $ports }}
        - port: {{ toJson . }}
        {{- end }}
    {{- with $policy.scrapers }}
    - from: {{- include "rayhelm.typed" (list $ "[]NetworkPolicyPeer" .) | nindent 8 }}
      ports:
        - port: metrics
        - port: 8080
    {{- end }}
{{- end }}
{{- end }}
