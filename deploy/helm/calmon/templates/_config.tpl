{{/* The config file: the user's, with the keys that the chart owns. */}}
{{- define "calmon.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if or $config.state_dir $config.scale_out (dig "http" "listen" "" $config) }}
  {{- fail "the chart sets state_dir, http.listen and scale_out (see scaleOut): remove them from config" }}
{{- end }}
{{- if not $config.tasks }}
  {{- $example := dict "predictions" (dict "topic" "predictions") "labels" (dict "topic" "labels") "settle_after" "7d" }}
  {{- $_ := set $config "tasks" (dict "example" $example) }}
{{- end }}
{{- include "calmon.refuseSecrets" (list "config" $config) }}
{{- if and .Values.failover.enabled .Values.scaleOut.enabled }}
  {{- fail "choose failover or scaleOut: a scaled-out fleet already survives the loss of a replica" }}
{{- end }}
{{- if .Values.failover.enabled }}
  {{- if dig "alertmanager" "urls" "" $config }}
    {{- fail "failover replicas would resolve each other's pushed alerts: remove config.alertmanager.urls and enable prometheusRule" }}
  {{- end }}
  {{- range $name, $task := $config.tasks }}
    {{- if not $task.start }}
      {{- fail (printf "failover needs config.tasks.%s.start, so that both replicas count the same rows" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if or .Values.failover.enabled .Values.scaleOut.enabled }}
  {{- range $name, $task := $config.tasks }}
    {{- range $stream, $sources := pick $task "predictions" "labels" }}
      {{- range kindIs "slice" $sources | ternary $sources (list $sources) }}
        {{- if not .topic }}
          {{- fail (printf "several replicas can read only Kafka, and a source in config.tasks.%s.%s has no topic" $name $stream) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if .Values.scaleOut.enabled }}
  {{- $group := .Values.scaleOut.group | default (printf "%s-%s" .Release.Namespace (include "calmon.fullname" .)) }}
  {{- $_ := set $config "scale_out" (dict "group" $group) }}
{{- end }}
{{- mergeOverwrite $config (dict "state_dir" "/var/lib/calmon/state" "http" (dict "listen" "0.0.0.0:9470")) | toYaml }}
{{- end }}

{{/* Takes (path, value). The config goes into a ConfigMap, which is no place for a secret. */}}
{{- define "calmon.refuseSecrets" -}}
{{- $path := first . }}
{{- $value := last . }}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
  {{- range $key, $item := $value }}
    {{- include "calmon.refuseSecrets" (list (printf "%s.%v" $path $key) $item) }}
  {{- end }}
{{- else if and $value (regexMatch "[._](password|token|secret)$" $path) (not (regexMatch "\\.(fields|segments|keep)\\." $path)) (not (contains "${" (toString $value))) }}
  {{- fail (printf "%s would be stored in a ConfigMap: write ${NAME} and set env, or ${file:/secrets/NAME/KEY} and set secretMounts" $path) }}
{{- end }}
{{- end }}
