{{- if include "rayhelm.hookIsOn" (list . "preflight") }}
{{- $env := list
  (dict "name" "RAYHELM_VALUES" "value" "/etc/rayhelm/values.json")
  (dict "name" "RAYHELM_REVISION" "value" (toString .Release.Revision))
  (dict "name" "RAYHELM_WANTED_PODS" "value" (include "rayhelm.wantedPods" .))
}}
{{ include "rayhelm.hookJob" (list . "preflight" $env) }}
            - {name: values, mountPath: /etc/rayhelm, readOnly: true}
      volumes: {{- include "rayhelm.volumes" (list . "preflight") | nindent 8 }}
        - name: values
          secret:
            secretName: {{ include "rayhelm.name" (list . "preflight") }}
{{ include "rayhelm.codeConfigMap" (list . "preflight") }}
---
# A Secret, because the values may hold one in a pod's environment.
apiVersion: v1
kind: Secret
metadata: {{- include "rayhelm.hookMetadata" (list . "preflight" -2) | nindent 2 }}
data:
  values.json: {{ omit .Values "rayhelm-code" | toJson | b64enc }}
{{- end }}
