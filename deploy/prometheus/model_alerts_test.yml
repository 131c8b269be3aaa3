# Each model alert follows the daemon's verdict.
rule_files: [calmon.rules.yml]
evaluation_interval: 1m
tests:
  - name: CalibrationZ follows the daemon's verdict
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationZ, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationZ
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationZ, severity: warning}
            exp_annotations:
              summary: A model's errors do not fit its probabilities.
              description: "CalibrationZ fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationz
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 1m, alertname: CalibrationCustomRule, exp_alerts: []}
      - {eval_time: 2m, alertname: CalibrationZ, exp_alerts: []}

  - name: CalibrationReliability follows the daemon's verdict
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationReliability", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationReliability, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationReliability
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationReliability, severity: warning}
            exp_annotations:
              summary: A model's probabilities are off in part of their range.
              description: "CalibrationReliability fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationreliability
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 1m, alertname: CalibrationCustomRule, exp_alerts: []}
      - {eval_time: 2m, alertname: CalibrationReliability, exp_alerts: []}

  - name: CalibrationDrift follows the daemon's verdict
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationDrift", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationDrift, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationDrift
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationDrift, severity: warning}
            exp_annotations:
              summary: A model's probabilities have drifted from what happens.
              description: "CalibrationDrift fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationdrift
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 1m, alertname: CalibrationCustomRule, exp_alerts: []}
      - {eval_time: 2m, alertname: CalibrationDrift, exp_alerts: []}

  - name: CalibrationCertainMisses follows the daemon's verdict
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationCertainMisses", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationCertainMisses, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationCertainMisses
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationCertainMisses, severity: warning}
            exp_annotations:
              summary: A model was certain and wrong.
              description: "CalibrationCertainMisses fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationcertainmisses
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 1m, alertname: CalibrationCustomRule, exp_alerts: []}
      - {eval_time: 2m, alertname: CalibrationCertainMisses, exp_alerts: []}

  - name: A user's rule keeps its name and severity in labels
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZHigh", severity="critical"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationCustomRule, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationCustomRule
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationZHigh, severity: critical}
            exp_annotations:
              summary: A rule of your own is firing.
              description: "CalibrationZHigh fires for model v2 of task fraud, segment all. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationcustomrule
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all
      - {eval_time: 1m, alertname: CalibrationZ, exp_alerts: []}
      - {eval_time: 2m, alertname: CalibrationCustomRule, exp_alerts: []}

  - name: The text gives the figures of the worst sliding window
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="v2", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1
      - series: calibration_guarded_z{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="1d"}
        values: 8
      - series: calibration_guarded_z{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="7d"}
        values: 4
      - series: calibration_guarded_z{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="all"}
        values: 9
      - series: calibration_samples{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="1d"}
        values: 3000
      - series: calibration_samples{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="7d"}
        values: 21000
      - series: calibration_observed_expected_ratio{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="1d"}
        values: 1.304
      - series: calibration_slope{job="calmon", instance="a", task="fraud", model="v2", segment="all", window="1d"}
        values: 0.7
    alert_rule_test:
      - eval_time: 0m
        alertname: CalibrationZ
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: v2, segment: all, rule: CalibrationZ, severity: warning}
            exp_annotations:
              summary: A model's errors do not fit its probabilities.
              description: "CalibrationZ fires for model v2 of task fraud, segment all. Its worst window, 1d, has 3000 rows. Positives are 1.30 times what it predicted. The slope is 0.70 (below 1 is too confident). Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationz
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=v2&segment=all

  - name: A model's name stays text in queries and links
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", model="a&b\"} or vector(1)", segment="all", rule="CalibrationZ", severity="warning"}
        values: 1
      - series: calibration_guarded_z{job="calmon", instance="a", task="fraud", model="a&b\"} or vector(1)", segment="all", window="1d"}
        values: 8
      - series: calibration_samples{job="calmon", instance="a", task="fraud", model="a&b\"} or vector(1)", segment="all", window="1d"}
        values: 500
    alert_rule_test:
      - eval_time: 0m
        alertname: CalibrationZ
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, model: 'a&b"} or vector(1)', segment: all, rule: CalibrationZ, severity: warning}
            exp_annotations:
              summary: A model's errors do not fit its probabilities.
              description: "CalibrationZ fires for model a&b\"} or vector(1) of task fraud, segment all. Its worst window, 1d, has 500 rows. Open its page, and look for a release or a change of inputs."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationz
              dashboard_url: http://127.0.0.1:9470/model?task=fraud&model=a%26b%22%7D+or+vector%281%29&segment=all
