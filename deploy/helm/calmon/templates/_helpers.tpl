{{- define "calmon.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* At most 52 characters, since a StatefulSet adds a hash to its name in a label. */}}
{{- define "calmon.fullname" -}}
{{- $name := include "calmon.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "calmon.selector" -}}
app.kubernetes.io/name: {{ include "calmon.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "calmon.labels" -}}
{{ include "calmon.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "calmon.replicas" -}}
{{ if .Values.scaleOut.enabled }}{{ int .Values.scaleOut.replicas }}{{ else if .Values.failover.enabled }}2{{ else }}1{{ end }}
{{- end }}

{{- define "calmon.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
