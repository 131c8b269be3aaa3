# The alerts about calmon itself.
rule_files: [calmon.rules.yml]
evaluation_interval: 1m
tests:
  - name: Down for five minutes
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 stale _x10 780+60x5
    alert_rule_test:
      - {eval_time: 6m, alertname: CalibrationMonitorDown, exp_alerts: []}
      - eval_time: 7m
        alertname: CalibrationMonitorDown
        exp_alerts: &down
          - exp_labels: {job: calmon, severity: critical}
            exp_annotations:
              summary: calmon is down, so no model is watched.
              description: "No replica of job calmon serves verdicts. Check Prometheus's targets, then calmon's log: exit code 2 is a bad config. A restart loses nothing."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationmonitordown
      - {eval_time: 14m, alertname: CalibrationMonitorDown, exp_alerts: []}

  - name: Never scraped under this job
    interval: 1m
    input_series:
      - series: up{job="other", instance="a"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 6m, alertname: CalibrationMonitorDown, exp_alerts: *down}

  - name: One of two replicas is down
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: up{job="calmon", instance="a"}
        values: 1x60
      - series: up{job="calmon", instance="b"}
        values: 1 0x29 1x30
    alert_rule_test:
      - {eval_time: 15m, alertname: CalibrationReplicaDown, exp_alerts: []}
      - eval_time: 16m
        alertname: CalibrationReplicaDown
        exp_alerts:
          - exp_labels: {job: calmon, instance: b, severity: warning}
            exp_annotations:
              summary: A calmon replica is down.
              description: "b cannot be scraped. Read its log."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationreplicadown
      - {eval_time: 16m, alertname: CalibrationMonitorDown, exp_alerts: []}
      - {eval_time: 40m, alertname: CalibrationReplicaDown, exp_alerts: []}

  - name: The only replica being down is one alert
    interval: 1m
    input_series:
      - series: up{job="calmon", instance="a"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 30m, alertname: CalibrationReplicaDown, exp_alerts: []}
      - {eval_time: 30m, alertname: CalibrationMonitorDown, exp_alerts: *down}

  - name: Four restarts in an hour
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: process_start_time_seconds{job="calmon", instance="a"}
        values: 1 2 3 4x5 5x100
    alert_rule_test:
      - {eval_time: 8m, alertname: CalibrationMonitorRestarting, exp_alerts: []}
      - eval_time: 9m
        alertname: CalibrationMonitorRestarting
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: warning}
            exp_annotations:
              summary: calmon keeps restarting.
              description: "a keeps restarting. Read its previous log and exit reason. It restarted 4 times in the last hour."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationmonitorrestarting
      - {eval_time: 80m, alertname: CalibrationMonitorRestarting, exp_alerts: []}

  - name: One replica stops evaluating
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0x30
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="b"}
        values: 0+60x120
    alert_rule_test:
      - {eval_time: 17m, alertname: CalibrationEvaluationStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: CalibrationEvaluationStalled
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: critical}
            exp_annotations:
              summary: calmon has stopped evaluating.
              description: "a serves old gauges. Read its log and restart it. It last evaluated 20m 0s ago."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationevaluationstalled

  - name: At 100 events a second for the fleet, 40,000 is over five minutes' worth and 20,000 is not
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="b"}
        values: 0+60x120
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="accepted"}
        values: 0+6000x60
      - series: calibration_events_total{job="calmon", instance="b", task="fraud", stream="labels", outcome="accepted"}
        values: 0+6000x60
      - series: calibration_source_lag_records{job="calmon", instance="a", task="fraud", stream="labels", source="labels"}
        values: 0x19 40000x40
      - series: calibration_source_lag_records{job="calmon", instance="b", task="fraud", stream="labels", source="labels"}
        values: 20000x60
    alert_rule_test:
      - {eval_time: 34m, alertname: CalibrationLagging, exp_alerts: []}
      - eval_time: 40m
        alertname: CalibrationLagging
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, task: fraud, stream: labels, severity: warning}
            exp_annotations:
              summary: calmon is behind with its reading.
              description: "a is behind on the labels of task fraud, so verdicts are late. 40k records are unread."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationlagging

  - name: A few unread records on an idle feed are no lag
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="accepted"}
        values: 5x60
      - series: calibration_source_lag_records{job="calmon", instance="a", task="fraud", stream="labels", source="labels"}
        values: 3x60
    alert_rule_test:
      - {eval_time: 40m, alertname: CalibrationLagging, exp_alerts: []}

  - name: 2% rejected, seen by two replicas
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="accepted"}
        values: 0+980x60
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="rejected"}
        values: 0+20x60
      - series: calibration_events_total{job="calmon", instance="b", task="fraud", stream="labels", outcome="accepted"}
        values: 0+980x60
      - series: calibration_events_total{job="calmon", instance="b", task="fraud", stream="labels", outcome="rejected"}
        values: 0+20x60
    alert_rule_test:
      - {eval_time: 30m, alertname: CalibrationRejecting, exp_alerts: []}
      - eval_time: 40m
        alertname: CalibrationRejecting
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, stream: labels, severity: warning}
            exp_annotations:
              summary: calmon is rejecting events.
              description: "Some labels of task fraud are faulty. Look at the rejects by reason. 2% are rejected."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationrejecting

  - name: 0.5% rejected
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="accepted"}
        values: 0+995x60
      - series: calibration_events_total{job="calmon", instance="a", task="fraud", stream="labels", outcome="rejected"}
        values: 0+5x60
    alert_rule_test:
      - {eval_time: 60m, alertname: CalibrationRejecting, exp_alerts: []}

  - name: A nearly full disk, and then a dead daemon
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x40 stale
      - series: calibration_disk_free_bytes{job="calmon", instance="a"}
        values: 100x40 stale
      - series: calibration_disk_size_bytes{job="calmon", instance="a"}
        values: 1000x40 stale
    alert_rule_test:
      - {eval_time: 29m, alertname: CalibrationDiskFilling, exp_alerts: []}
      - eval_time: 31m
        alertname: CalibrationDiskFilling
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: warning}
            exp_annotations:
              summary: calmon's disk is filling.
              description: "a will pause reading when its disk is full. Enlarge the volume. 10% is free."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationdiskfilling
      - eval_time: 2h
        alertname: CalibrationDiskFilling
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: warning}
            exp_annotations:
              summary: calmon's disk is filling.
              description: "a will pause reading when its disk is full. Enlarge the volume."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationdiskfilling

  - name: A disk that will be full soon
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_disk_free_bytes{job="calmon", instance="a"}
        values: 390-1x120
      - series: calibration_disk_size_bytes{job="calmon", instance="a"}
        values: 1000x120
    alert_rule_test:
      - eval_time: 40m
        alertname: CalibrationDiskFilling
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: warning}
            exp_annotations:
              summary: calmon's disk is filling.
              description: "a will pause reading when its disk is full. Enlarge the volume. 35% is free."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationdiskfilling

  - name: A disk that has levelled off
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_disk_free_bytes{job="calmon", instance="a"}
        values: 300x120
      - series: calibration_disk_size_bytes{job="calmon", instance="a"}
        values: 1000x120
    alert_rule_test:
      - {eval_time: 60m, alertname: CalibrationDiskFilling, exp_alerts: []}

  - name: A failed reload, then a good one
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_config_last_reload_successful{job="calmon", instance="a"}
        values: 1 0x9 1x5
    alert_rule_test:
      - {eval_time: 5m, alertname: CalibrationReloadFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: CalibrationReloadFailed
        exp_alerts:
          - exp_labels: {job: calmon, instance: a, severity: warning}
            exp_annotations:
              summary: calmon could not load its new config.
              description: "a runs on its old config and would not survive a restart. Its log names the line and the key."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationreloadfailed
      - {eval_time: 11m, alertname: CalibrationReloadFailed, exp_alerts: []}

  - name: One Alertmanager never answers, and the other fails now and then
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_pushes_total{job="calmon", instance="a", alertmanager="dead", result="failure"}
        values: 0+1x30
      - series: calibration_pushes_total{job="calmon", instance="a", alertmanager="dead", result="success"}
        values: 0x30
      - series: calibration_pushes_total{job="calmon", instance="a", alertmanager="flaky", result="failure"}
        values: 0+1x30
      - series: calibration_pushes_total{job="calmon", instance="a", alertmanager="flaky", result="success"}
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 5m, alertname: CalibrationPushFailing, exp_alerts: []}
      - eval_time: 10m
        alertname: CalibrationPushFailing
        exp_alerts:
          - exp_labels: {job: calmon, alertmanager: dead, severity: critical}
            exp_annotations:
              summary: calmon cannot push its alerts.
              description: "No push to dead succeeds. See calmon's pages for what is firing, and its log for the cause."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationpushfailing
