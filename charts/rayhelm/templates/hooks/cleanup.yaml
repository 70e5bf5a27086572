{{- if include "rayhelm.hookIsOn" (list . "cleanup") }}
{{- $env := list (dict "name" "RAYHELM_SECRETS" "value" (include "rayhelm.ownSecrets" .)) }}
{{ include "rayhelm.hookJob" (list . "cleanup" $env) }}
{{- end }}
