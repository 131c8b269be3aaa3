{{- if .Values.prometheusRule.enabled }}
{{- $scope := printf "job=%q, namespace=%q" (include "calmon.fullname" .) .Release.Namespace }}
{{- $local := "http://127.0.0.1:9470" }}
{{- $pages := dig "http" "external_url" "" .Values.config | default $local | trimSuffix "/" }}
{{- $runbook := .Values.prometheusRule.runbookUrl | default (print $pages "/runbook") }}
{{- $rules := .Files.Get "files/calmon.rules.yml" | required "files/calmon.rules.yml is missing" }}
{{- $rules = replace `job="calmon"` $scope $rules }}
{{- $rules = replace (print "runbook_url: " $local "/runbook") (print "runbook_url: " $runbook) $rules }}
{{- $rules = replace (print "dashboard_url: " $local) (print "dashboard_url: " $pages) $rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "calmon.fullname" . }}
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- regexReplaceAll "(?m)^#.*\n" $rules "" | nindent 2 }}
{{- end }}
