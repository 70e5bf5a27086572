{{- if not .Values.clusterOnly }}
{{- $operator := include "rayhelm.section" (list . "operator") | fromJson }}
{{- $env := list
  (dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name")))
  (dict "name" "POD_NAMESPACE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace")))
}}
{{- /* Not a flag, which an older operator.image would refuse. */}}
{{- if include "rayhelm.servesRayServices" . }}
{{- $env = append $env (dict "name" "RAYHELM_RAY_SERVICES" "value" "true") }}
{{- end }}
{{- if include "rayhelm.servesRuns" . }}
{{- $env = append $env (dict "name" "RAYHELM_RAY_RUNS" "value" "true") }}
{{- end }}
{{- /* Only for the preflight of other releases to see. */}}
{{- if include "rayhelm.keepsClaims" . }}
{{- $env = append $env (dict "name" "RAYHELM_VOLUME_CLAIMS" "value" "true") }}
{{- end }}
{{- if include "rayhelm.clusterWide" . }}
{{- $env = append $env (dict "name" "RAYHELM_REPLICAS_LEASE" "value" (include "rayhelm.name" (list . "operator"))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rayhelm.name" (list . "operator") }}
  namespace: {{ include "rayhelm.operatorNamespace" . | quote }}
  labels: {{- include "rayhelm.labels" (list . "operator") | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $operator | int64 }}
  selector:
    matchLabels: {{- include "rayhelm.selector" (list . "operator") | nindent 6 }}
  template:
    metadata: {{- include "rayhelm.podMetadata" (list . "operator" "operator") | nindent 6 }}
    spec:
      serviceAccountName: {{ include "rayhelm.name" (list . "operator") }}
      terminationGracePeriodSeconds: 10
      {{- include "rayhelm.podSpec" . | nindent 6 }}
      {{- with $operator.affinity }}
      affinity: {{- include "rayhelm.typed" (list $ "Affinity" .) | nindent 8 }}
      {{- end }}
      {{- with $operator.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: operator
          {{- if include "rayhelm.carriesCode" . }}
          command: {{ append (include "rayhelm.command" (list . "rayhelm") | fromJsonArray) "operator" | toJson }}
          {{- else }}
          command: [rayhelm, operator]
          {{- end }}
          args:
            {{- if include "rayhelm.clusterWide" . }}
            - --all-namespaces
            {{- else }}
            - --namespace={{ .Release.Namespace }}
            {{- end }}
            - --release={{ .Release.Name }}
            - --log-format={{ $operator.logFormat | default "text" }}
            - --port=8080
          {{- include "rayhelm.container" (list . $env) | nindent 10 }}
          {{- with $operator.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          volumeMounts: {{- include "rayhelm.volumeMounts" (list . "operator") | nindent 12 }}
      volumes: {{- include "rayhelm.volumes" (list . "operator") | nindent 8 }}
{{- end }}
