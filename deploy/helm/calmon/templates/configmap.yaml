apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "calmon.fullname" . }}
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "calmon.config" . | nindent 4 }}
