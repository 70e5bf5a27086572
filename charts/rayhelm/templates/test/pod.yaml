{{- $hooks := include "rayhelm.section" (list . "hooks") | fromJson }}
{{- $seconds := dig "testTimeoutSeconds" 240 $hooks | int64 }}
{{- range $name, $cluster := include "rayhelm.clusters" . | fromJson }}
{{- if not $cluster.suspend }}
{{- $head := include "rayhelm.head" (list $ $cluster) | fromJson }}
{{- $serve := include "rayhelm.serveService" (list $name $cluster) | fromJson }}
{{- $token := include "rayhelm.tokenSecret" (list $name $cluster) | fromJson }}
{{- if $serve }}{{ $token = dict }}{{ end }}
{{- $hasTls := and (not $serve) (include "rayhelm.hasTls" $cluster) }}
{{- $port := (include "rayhelm.servicePorts" $cluster | fromJson).client | int }}
---
# A bare pod that stays, because `helm test --logs` reads nothing else. The cleanup hook removes it.
apiVersion: v1
kind: Pod
metadata:
  name: {{ print $name "-ray-test" | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- $metadata := include "rayhelm.podMetadata" (list $ "smoke" "hooks") | fromYaml }}
  labels: {{- toYaml $metadata.labels | nindent 4 }}
  annotations:
    {{- range $key, $value := $metadata.annotations }}
    {{ toJson $key }}: {{ toJson $value }}
    {{- end }}
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    {{- if include "rayhelm.showsLogs" $ }}
    helm.sh/hook-output-log-policy: hook-failed
    {{- end }}
spec:
  serviceAccountName: {{ include "rayhelm.name" (list $ "smoke") }}
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  activeDeadlineSeconds: {{ add $seconds (include "rayhelm.hookSeconds" $) }}
  enableServiceLinks: false
  {{- with $head.pod }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: smoke
      {{- toYaml $head.container | nindent 6 }}
      command: [python3, -u, -c]
      args:
        - | {{- (get $.Subcharts "rayhelm-code").Files.Get "smoke.py.txt" | trim | nindent 10 }}
      env:
        - {name: RAYHELM_CLUSTER, value: {{ $name | quote }}}
        {{- with $serve }}
        - {name: RAYHELM_SERVE_URL, value: {{ printf "%s://%s:%d" .scheme .name (int .ports.serve) | quote }}}
        {{- end }}
        - {name: RAYHELM_ADDRESS, value: {{ printf "ray://%s-ray-head:%d" $name $port | quote }}}
        - {name: RAYHELM_TIMEOUT_SECONDS, value: {{ $seconds | quote }}}
        - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
        - {name: RAY_AUTH_MODE, value: {{ empty $token | ternary "disabled" "token" }}}
        {{- if $token }}
        - {name: RAYHELM_TOKEN_FILE, value: /etc/rayhelm/token}
        {{- end }}
        {{- if $hasTls }}
        - {name: RAY_USE_TLS, value: "1"}
        - {name: RAY_TLS_CA_CERT, value: /etc/rayhelm/ca.crt}
        - {name: RAY_TLS_SERVER_CERT, value: /etc/rayhelm/tls.crt}
        - {name: RAY_TLS_SERVER_KEY, value: /etc/rayhelm/tls.key}
        {{- end }}
      resources:
        requests: {cpu: 50m, memory: 256Mi}
        limits: {cpu: "1", memory: 512Mi}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $token $hasTls }}
      volumeMounts:
        - {name: secrets, mountPath: /etc/rayhelm, readOnly: true}
  volumes:
    - name: secrets
      projected:
        sources:
          {{- with $token }}
          - secret:
              name: {{ .name | quote }}
              optional: true
              items:
                - {key: {{ .key | quote }}, path: token}
          {{- end }}
          {{- if $hasTls }}
          - secret: {name: {{ print $name "-ray-tls" | quote }}, optional: true}
          {{- end }}
      {{- end }}
{{- end }}
{{- end }}
