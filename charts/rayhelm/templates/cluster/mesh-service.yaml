{{- /* Under strict mTLS, Istio reaches a pod by its address only on a headless Service's ports. */}}
{{- range $name, $cluster := include "rayhelm.clusters" . | fromJson }}
{{- if dig "mesh" "enabled" false $cluster }}
{{- /* Each way to start Ray in this cluster, as text with flags in it. */}}
{{- $starts := list }}
{{- range $key := list "headStartRayCommands" "workerStartRayCommands" }}
  {{- $starts = append $starts (get $cluster $key | default list | join " ") }}
{{- end }}
{{- range $type := append (values ($cluster.podTypes | default dict)) dict }}
  {{- $flags := list }}
  {{- range $layer := list ($cluster.podDefaults | default dict) $type }}
    {{- range $flag, $value := $layer.rayStartParams }}
      {{- $flags = append $flags (printf "--%s=%v" (trimAll "-" $flag) $value) }}
    {{- end }}
  {{- end }}
  {{- $starts = append $starts (join " " $flags) }}
{{- end }}
{{- /* The head's usual ports, Serve's, and those that the operator gives Ray's agents, builds and the waker. */}}
{{- $ports := dict }}
{{- range list 6379 8000 8080 8265 10001 29365 29366 29368 52365 52366 }}
  {{- $_ := set $ports (printf "%05d" .) . }}
{{- end }}
{{- range (include "rayhelm.serveService" (list $name $cluster) | fromJson).ports }}
  {{- $_ := set $ports (printf "%05d" (int .)) (int .) }}
{{- end }}
{{- range $start := $starts }}
  {{- $given := dict "min-worker-port" 10002 "max-worker-port" 0 }}
  {{- range regexFindAll "--[a-z-]*port[= ]+[\"']?[0-9]+" $start -1 }}
    {{- $_ := set $given (regexFind "[a-z][a-z-]*" .) (regexFind "[0-9]+$" . | atoi) }}
  {{- end }}
  {{- $first := get $given "min-worker-port" }}
  {{- $end := min (add1 (get $given "max-worker-port")) (add $first 1000) | int }}
  {{- $single := omit $given "min-worker-port" "max-worker-port" | values }}
  {{- range concat $single (untilStep $first $end 1) }}
    {{- if . }}{{ $_ := set $ports (printf "%05d" .) . }}{{ end }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ print $name "-ray-mesh" | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rayhelm.labels" (list $ "cluster") | nindent 4 }}
spec:
  clusterIP: None
  # Ray's nodes and the operator dial a pod before it is ready, and while it drains.
  publishNotReadyAddresses: true
  selector:
    {{ include "rayhelm.rayPodLabel" (list $name $cluster) }}
    app.kubernetes.io/managed-by: rayhelm
  # As plain TCP: a proxy would route HTTP and gRPC by a host name, and Ray sends an address.
  ports:
    {{- range $ports }}
    - {name: tcp-{{ . }}, port: {{ . }}, appProtocol: tcp}
    {{- end }}
{{- end }}
{{- end }}
