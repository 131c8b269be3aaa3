image:
  # Build it with `make image`, and push it to a registry that your cluster can reach.
  repository: calmon
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# calmon's config file. The chart sets `state_dir`, `http.listen` and `scale_out`.
# Helm reads y, n, yes, no, on and off as booleans, so quote them.
config:
  kafka:
    bootstrap_servers: kafka:9092
  # While this is empty, a task named `example` reads the topics `predictions` and `labels`.
  tasks: {}

# Variables for `${NAME}` in the config, such as
# [{name: KAFKA_PASSWORD, valueFrom: {secretKeyRef: {name: kafka, key: password}}}]
env: []
envFrom: []
# Names of Secrets. Each key becomes the file /secrets/NAME/KEY, for TLS and for `${file:…}`.
secretMounts: []
# For watched folders and schema files.
extraVolumes: []
extraVolumeMounts: []

# Two identical replicas that each read everything. Every task needs `start` and Kafka sources
# only, and alerts must go through Prometheus.
failover:
  enabled: false

# Replicas that share the work through a Kafka consumer group.
scaleOut:
  enabled: false
  # Names the consumer group and its topics. Default: NAMESPACE-NAME.
  group: ""
  replicas: 3

# Each replica's volume. Kubernetes does not let an upgrade change these.
persistence:
  size: 20Gi
  # Default: the cluster's. Choose block storage that can be expanded.
  storageClass: ""

resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

service:
  type: ClusterIP
  port: 9470
  annotations: {}

# It has no role, and its token is never mounted. Annotate it for a cloud identity, as for MSK IAM.
serviceAccount:
  annotations: {}

# These two need the Prometheus Operator. kube-prometheus-stack selects only objects that are
# labelled `release: ITS_RELEASE_NAME`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # A copy of the runbook that can be read while calmon is down. Default: the one that it serves.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar. One release per Grafana is enough.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics, pages and API.
  from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Egress rules for Kafka, Alertmanager and any registry. DNS is added. Empty: no restriction.
  egress: []

podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []

nameOverride: ""
fullnameOverride: ""
