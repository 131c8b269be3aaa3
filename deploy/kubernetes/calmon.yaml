---
# Source: calmon/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: calmon
  labels:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
    app.kubernetes.io/version: "0.1.0"
    helm.sh/chart: calmon-0.1.0
automountServiceAccountToken: false

---
# Source: calmon/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: calmon
  labels:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
    app.kubernetes.io/version: "0.1.0"
    helm.sh/chart: calmon-0.1.0
data:
  config.yaml: |
    http:
      listen: 0.0.0.0:9470
    kafka:
      bootstrap_servers: kafka:9092
    state_dir: /var/lib/calmon/state
    tasks:
      example:
        labels:
          topic: labels
        predictions:
          topic: predictions
        settle_after: 7d

---
# Source: calmon/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: calmon
  labels:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
    app.kubernetes.io/version: "0.1.0"
    helm.sh/chart: calmon-0.1.0
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
  ports:
    - name: http
      port: 9470
      targetPort: http
---
# Source: calmon/templates/service.yaml
# One address per replica, ready or not. Scrape this one.
apiVersion: v1
kind: Service
metadata:
  name: calmon-replicas
  labels:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
    app.kubernetes.io/version: "0.1.0"
    helm.sh/chart: calmon-0.1.0
    app.kubernetes.io/component: replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
  ports:
    - name: http
      port: 9470
      targetPort: http

---
# Source: calmon/templates/statefulset.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: calmon
  labels:
    app.kubernetes.io/name: "calmon"
    app.kubernetes.io/instance: "calmon"
    app.kubernetes.io/version: "0.1.0"
    helm.sh/chart: calmon-0.1.0
spec:
  replicas: 1
  serviceName: calmon-replicas
  # No replica waits for another to start. Upgrades still replace one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: "calmon"
      app.kubernetes.io/instance: "calmon"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "calmon"
        app.kubernetes.io/instance: "calmon"
        app.kubernetes.io/version: "0.1.0"
        helm.sh/chart: calmon-0.1.0
      annotations:
        checksum/config: 94303c7b97910b5f0b00aa06695c2315832b3712cb6ff17fe09a53046d7a5556
    spec:
      serviceAccountName: calmon
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "calmon"
                    app.kubernetes.io/instance: "calmon"
      containers:
        - name: calmon
          image: "calmon:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run, --config, /etc/calmon/config.yaml]
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 512Mi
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
      volumes:
        - name: config
          configMap:
            name: calmon
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
        # No version here: an upgrade may not change a claim template.
        labels:
          app.kubernetes.io/name: "calmon"
          app.kubernetes.io/instance: "calmon"
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
