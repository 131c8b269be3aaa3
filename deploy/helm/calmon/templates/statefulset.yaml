apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "calmon.fullname" . }}
  labels:
    {{- include "calmon.labels" . | nindent 4 }}
spec:
  replicas: {{ include "calmon.replicas" . }}
  serviceName: {{ include "calmon.fullname" . }}-replicas
  # No replica waits for another to start. Upgrades still replace one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "calmon.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "calmon.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "calmon.config" . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "calmon.fullname" . }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" "affinity" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "calmon.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: calmon
          image: {{ include "calmon.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/calmon/config.yaml]
          {{- range $key := list "env" "envFrom" "resources" }}
          {{- with index $.Values $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: 9470
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # Fails when calmon hangs, not when Kafka is down.
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/calmon}
            - {name: config, mountPath: /etc/calmon, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $name := .Values.secretMounts }}
            - {name: secret-{{ $index }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "calmon.fullname" . }}
        - name: tmp
          emptyDir: {}
        {{- range $index, $name := .Values.secretMounts }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ $name | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
        # No version here: an upgrade may not change a claim template.
        labels:
          {{- include "calmon.selector" . | nindent 10 }}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
