# calmon with Kafka, Prometheus, Alertmanager and Grafana, for a trial on one machine.
# Nothing here asks for a password, so every port is bound to loopback.
name: calmon

services:
  calmon:
    <<: &calmon
      image: calmon:0.1.0
      pull_policy: build
      build: {context: ../.., dockerfile: deploy/image/Containerfile}
      read_only: true
      tmpfs: [/tmp]
      cap_drop: [ALL]
      security_opt: ["no-new-privileges:true"]
    volumes:
      - ./calmon.yaml:/etc/calmon/config.yaml:ro
      - calmon:/var/lib/calmon
    ports: ["127.0.0.1:9470:9470"]
    restart: unless-stopped
    depends_on:
      topics: {condition: service_completed_successfully}

  # Simulated traffic, so that the dashboards have something to show: pick the job `demo`.
  demo:
    <<: *calmon
    image: calmon-demo:0.1.0
    profiles: [demo]
    command: [demo, --listen, "0.0.0.0:9470"]
    ports: ["127.0.0.1:9471:9470"]

  kafka:
    image: &kafka apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]

  topics:
    image: *kafka
    depends_on: [kafka]
    entrypoint: [sh, -ec]
    command:
      - >-
        for topic in predictions labels; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --topic $$topic; done

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/calmon.rules.yml:/etc/prometheus/calmon.rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: ["../alertmanager/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/calmon-dashboards/fleet.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/calmon.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/calmon.yml:ro
      - ../grafana:/etc/calmon-dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  calmon:
  kafka:
  prometheus:
