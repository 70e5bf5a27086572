{{- if include "rayhelm.hookIsOn" (list . "cleanup") }}
{{- $env := list
  (dict "name" "RAYHELM_CLUSTERS" "value" (include "rayhelm.clusters" . | fromJson | keys | sortAlpha | join " "))
  (dict "name" "RAYHELM_SECRETS" "value" (include "rayhelm.ownSecrets" .))
  (dict "name" "RAYHELM_CONFIGMAPS" "value" (include "rayhelm.codeNames" (list . "preflight")))
  (dict "name" "RAYHELM_HOOK_CODE" "value" (and (include "rayhelm.carriesCode" .) (include "rayhelm.codeNames" (list . "cleanup"))))
}}
{{ include "rayhelm.hookJob" (list . "cleanup" $env) }}
      volumes: {{- include "rayhelm.volumes" (list . "cleanup") | nindent 8 }}
{{ include "rayhelm.codeConfigMap" (list . "cleanup") }}
{{- end }}
