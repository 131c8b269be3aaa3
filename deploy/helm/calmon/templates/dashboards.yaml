{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "calmon.fullname" . }}-dashboards
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
    {{- with .Values.dashboards.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- range $path, $_ := .Files.Glob "files/grafana/*.json" }}
  calmon-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
