# An outage never looks like a recovery, and one fault is one alert.
rule_files: [calmon.rules.yml]
evaluation_interval: 1m
tests:
  - name: A restart at a new address resolves nothing
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 stale
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 stale
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="b"}
        values: _x4 240+60x10
      - series: calibration_alert{job="calmon", instance="b", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: _x4 1 1 0
    alert_rule_test:
      - eval_time: 1m
        alertname: CalibrationZ
        exp_alerts: &firing
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationZ, severity: warning}
            exp_annotations:
              summary: A model's errors do not fit its probabilities.
              description: "CalibrationZ fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationz
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 2m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 3m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 4m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 6m, alertname: CalibrationZ, exp_alerts: []} # a real recovery shows at once

  - name: A dead daemon resolves nothing, however long it stays dead
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 stale
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 30m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 7h, alertname: CalibrationZ, exp_alerts: *firing}

  - name: An alert that cleared is not revived by an outage
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 120 stale
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 0 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: CalibrationZ, exp_alerts: []}
      - {eval_time: 30m, alertname: CalibrationZ, exp_alerts: []}

  - name: A retired series resolves, and is not revived by an outage
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 120 180 stale
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 2m, alertname: CalibrationZ, exp_alerts: []}
      - {eval_time: 5m, alertname: CalibrationZ, exp_alerts: []}

  - name: Two replicas give one alert, while either says so
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="b"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 0 0
      - series: calibration_alert{job="calmon", instance="b", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 0 1 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 1m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 2m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 3m, alertname: CalibrationZ, exp_alerts: []}

  - name: A replica that is behind does not outvote one that has just gone
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 stale
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="b"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 stale
      - series: calibration_alert{job="calmon", instance="b", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 2m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 10m, alertname: CalibrationZ, exp_alerts: *firing}
      - {eval_time: 13m, alertname: CalibrationZ, exp_alerts: []} # by now the other is taken to be gone for good

  - name: A daemon that pushes is not echoed, alive or dead
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0 60 stale
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1 1 stale
      - series: calibration_pushing{job="calmon", instance="a"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: CalibrationZ, exp_alerts: []}
      - {eval_time: 3m, alertname: CalibrationZ, exp_alerts: []}

  - name: A daemon that does not push is relayed
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1
      - series: calibration_pushing{job="calmon", instance="a"}
        values: 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationZ, exp_alerts: *firing}
