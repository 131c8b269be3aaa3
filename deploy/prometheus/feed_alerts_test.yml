# Each feed alert follows the daemon's verdict.
rule_files: [calmon.rules.yml]
evaluation_interval: 1m
tests:
  - name: CalibrationFeedStale
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationFeedStale", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationFeedStale, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationFeedStale
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationFeedStale, severity: warning}
            exp_annotations:
              summary: A feed has stood still.
              description: "Task fraud: its predictions or labels have stopped, so nothing new is judged. Check their producers."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationfeedstale
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationFeedStale, exp_alerts: []}

  - name: CalibrationSourceDown
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationSourceDown", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationSourceDown, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationSourceDown
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationSourceDown, severity: warning}
            exp_annotations:
              summary: A source cannot be read.
              description: "Task fraud: Kafka does not answer, or a topic or folder is missing. `calmon check` names the cause."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationsourcedown
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationSourceDown, exp_alerts: []}

  - name: CalibrationLabelsMissing
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationLabelsMissing", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationLabelsMissing, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationLabelsMissing
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationLabelsMissing, severity: warning}
            exp_annotations:
              summary: Labels are missing.
              description: "Task fraud: far fewer predictions get a label than usual, so its models are not judged. Check the label job and its rejects."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelsmissing
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationLabelsMissing, exp_alerts: []}

  - name: CalibrationLabelsLate
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationLabelsLate", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationLabelsLate, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationLabelsLate
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationLabelsLate, severity: warning}
            exp_annotations:
              summary: Labels arrive after settle_after.
              description: "Task fraud: one class is often labelled too late, so its models are not judged. Clear the label backlog or raise settle_after."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelslate
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationLabelsLate, exp_alerts: []}

  - name: CalibrationLabelsUnmatched
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationLabelsUnmatched", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationLabelsUnmatched, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationLabelsUnmatched
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationLabelsUnmatched, severity: warning}
            exp_annotations:
              summary: Labels find no prediction.
              description: "Task fraud: many labels have an id that no prediction has. Compare both feeds with `calmon check`."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelsunmatched
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationLabelsUnmatched, exp_alerts: []}

  - name: CalibrationIdsReused
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationIdsReused", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationIdsReused, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationIdsReused
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationIdsReused, severity: warning}
            exp_annotations:
              summary: Prediction ids are reused.
              description: "Task fraud: different predictions share an id, and only the first is judged. Check fields.id."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationidsreused
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationIdsReused, exp_alerts: []}

  - name: CalibrationPredictionsRejected
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationPredictionsRejected", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationPredictionsRejected, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationPredictionsRejected
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationPredictionsRejected, severity: warning}
            exp_annotations:
              summary: Predictions are being rejected.
              description: "Task fraud: a large share of its predictions is faulty and left out. Look at the rejects by reason."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationpredictionsrejected
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationPredictionsRejected, exp_alerts: []}

  - name: CalibrationSeriesLimit
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationSeriesLimit", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationSeriesLimit, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationSeriesLimit
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationSeriesLimit, severity: warning}
            exp_annotations:
              summary: A task has reached max_series.
              description: "Task fraud: new models and segments are not watched. Look for an unbounded name, or raise the limit."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationserieslimit
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationSeriesLimit, exp_alerts: []}

  - name: CalibrationRecordsLost
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationRecordsLost", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationRecordsLost, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationRecordsLost
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationRecordsLost, severity: warning}
            exp_annotations:
              summary: Records were deleted before they were read.
              description: "Task fraud: a topic's retention ran out or it was recreated. Send the records again if they exist."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationrecordslost
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationRecordsLost, exp_alerts: []}

  - name: CalibrationReadingPaused
    interval: 1m
    input_series:
      - series: calibration_evaluation_timestamp_seconds{job="calmon", instance="a"}
        values: 0+60x120
      - series: calibration_alert{job="calmon", instance="a", task="fraud", segment="all", rule="CalibrationReadingPaused", severity="warning"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: CalibrationReadingPaused, exp_alerts: []}
      - eval_time: 1m
        alertname: CalibrationReadingPaused
        exp_alerts:
          - exp_labels: {job: calmon, task: fraud, segment: all, rule: CalibrationReadingPaused, severity: warning}
            exp_annotations:
              summary: Reading is paused, for lack of disk or for a slow system clock.
              description: "Task fraud: enlarge the volume, or set the clock if it is slow. Delete nothing from the state."
              runbook_url: http://127.0.0.1:9470/runbook#calibrationreadingpaused
              dashboard_url: http://127.0.0.1:9470/
      - {eval_time: 2m, alertname: CalibrationReadingPaused, exp_alerts: []}
