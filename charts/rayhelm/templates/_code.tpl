{{/*
Our code runs in one of two ways: from operator.image, or else from ConfigMaps on a stock Ray
image. A PROGRAM has an archive in the subchart rayhelm-code, which ci/generate writes. It is
cut into parts, each with a ConfigMap and a folder of its own, and launch.py joins them again.
*/}}

{{/* Not empty when the pods run the carried code. */}}
{{- define "rayhelm.carriesCode" -}}
{{- if not (include "rayhelm.section" (list . "operator") | fromJson).image }}true{{ end -}}
{{- end -}}

{{- define "rayhelm.image" -}}
{{- $operator := include "rayhelm.section" (list . "operator") | fromJson -}}
{{- coalesce $operator.image $operator.baseImage (.Files.Get "files/defaults.yaml" | fromYaml).image -}}
{{- end -}}

{{/* (list $ MODULE): a container's command, which runs the module as `python -m` would. */}}
{{- define "rayhelm.command" -}}
{{- $carried := include "rayhelm.carriesCode" (first .) | empty | not -}}
{{- list "python" "-u" (ternary "/opt/rayhelm/launch.py" "-m" $carried) (last .) | toJson -}}
{{- end -}}

{{/* (list $ PROGRAM): items of a container's volumeMounts. The code is unpacked in /tmp. */}}
{{- define "rayhelm.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- range include "rayhelm.codeParts" . | fromJsonArray }}
- {name: code{{ .suffix }}, mountPath: /opt/rayhelm{{ .suffix }}, readOnly: true}
{{- end }}
{{- end -}}

{{/* (list $ PROGRAM): items of a pod's volumes. */}}
{{- define "rayhelm.volumes" -}}
- name: tmp
  emptyDir: {}
{{- range include "rayhelm.codeParts" . | fromJsonArray }}
- name: code{{ .suffix }}
  configMap:
    name: {{ .configMap }}
    items:
      {{- if not .suffix }}
      - {key: launch.py, path: launch.py}
      {{- end }}
      - {key: {{ .key }}, path: {{ .path }}}
{{- end }}
{{- end -}}

{{/* (list $ PROGRAM): its ConfigMaps as documents, or nothing with operator.image. */}}
{{- define "rayhelm.codeConfigMap" -}}
{{- $ := first . -}}
{{- $program := last . -}}
{{- $metadata := dict "namespace" $.Release.Namespace "labels" (include "rayhelm.labels" . | fromYaml) -}}
{{- if eq $program "operator" -}}
  {{- $_ := include "rayhelm.operatorNamespace" $ | set $metadata "namespace" -}}
{{- else if has $program (list "preflight" "cleanup") -}}
  {{- $metadata = include "rayhelm.hookMetadata" (append . -2) | fromYaml -}}
{{- end -}}
{{- range include "rayhelm.codeParts" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- set $metadata "name" .configMap | toYaml | nindent 2 }}
{{- if not .suffix }}
data:
  launch.py: {{ include "rayhelm.codeFile" (list $ "launch.py") | toJson }}
{{- end }}
binaryData:
  {{ .key }}: {{ include "rayhelm.codeArchive" (list $ $program) | substr (int .start) (int .end) | quote }}
{{- end }}
{{- end -}}

{{/* (list $ PROGRAM): the names of its ConfigMaps, with spaces between. */}}
{{- define "rayhelm.codeNames" -}}
{{- $names := list (include "rayhelm.name" (list (first .) (print (last .) "-code"))) -}}
{{- range include "rayhelm.codeParts" . | fromJsonArray }}{{ $names = append $names .configMap }}{{ end -}}
{{- uniq $names | join " " -}}
{{- end -}}

{{/*
(list $ PROGRAM): its parts as JSON, or none with operator.image. `start` and `end` count in base64.

Client-side apply repeats an object in an annotation of at most 256 KiB, so a part has 176,000
characters, which is a whole number of bytes. Its key holds a digest of all the code. New code then
makes a new pod, which cannot start on a kubelet's old copy of any part.

The pod of a Job that exists cannot change. So the jobs' archive stays whole, under the one
name that such pods have, though it is compressed as the others are.
*/}}
{{- define "rayhelm.codeParts" -}}
{{- $ := first . -}}
{{- $program := last . -}}
{{- $parts := list -}}
{{- if not (include "rayhelm.carriesCode" $) -}}
{{- else if eq $program "jobs" -}}
  {{- $parts = list (dict "suffix" "" "key" "code.tar.xz" "path" "code.tar.xz" "start" 0 "end" -1) -}}
{{- else -}}
  {{- $length := 176000 -}}
  {{- $archive := include "rayhelm.codeArchive" . -}}
  {{- $digest := print (include "rayhelm.codeFile" (list $ "launch.py")) $archive | sha256sum | trunc 12 -}}
  {{- range $index, $start := untilStep 0 (len $archive) $length -}}
    {{- $suffix := ternary "" (printf "-%d" (add1 $index)) (eq $index 0) -}}
    {{- $parts = append $parts (dict "suffix" $suffix "key" (printf "code-%s.tar.bz2" $digest) "path" "code.tar.bz2" "start" $start "end" (add $start $length)) -}}
  {{- end -}}
{{- end -}}
{{- range $parts -}}
  {{- $_ := include "rayhelm.name" (list $ (print $program "-code" .suffix)) | set . "configMap" -}}
{{- end -}}
{{- toJson $parts -}}
{{- end -}}

{{/* (list $ PROGRAM): its archive in base64. */}}
{{- define "rayhelm.codeArchive" -}}
{{- include "rayhelm.codeFile" (list (first .) (print (last .) ".tar.bz2")) | b64enc -}}
{{- end -}}

{{/* (list $ NAME) */}}
{{- define "rayhelm.codeFile" -}}
{{- $missing := "The chart lacks the files of charts/rayhelm-code. Run ci/generate, or set operator.image." -}}
{{- (get (first .).Subcharts "rayhelm-code").Files.Get (print "files/" (last .)) | required $missing -}}
{{- end -}}
