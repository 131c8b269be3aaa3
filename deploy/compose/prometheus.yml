global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [calmon.rules.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
scrape_configs:
  - job_name: calmon
    static_configs: [{targets: ["calmon:9470"]}]
  - job_name: demo
    static_configs: [{targets: ["demo:9470"]}]
