apiVersion: v1
kind: Service
metadata:
  name: {{ include "calmon.fullname" . }}
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "calmon.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
---
# One address per replica, ready or not. Scrape this one.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "calmon.fullname" . }}-replicas
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
    app.kubernetes.io/component: replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "calmon.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 9470
      targetPort: http
