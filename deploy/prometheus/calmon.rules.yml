# Generated from deploy/generate by `make deploy-files`. Needs Prometheus 2.42 or later.
# To adapt a copy, replace job="calmon" with your scrape job and http://127.0.0.1:9470 with
# the address at which people reach calmon's pages.
groups:
  - name: calmon-verdicts
    rules:
      - record: job:calibration_replicas:count
        expr: count by (namespace, job) (calibration_evaluation_timestamp_seconds{job="calmon"})
      - record: rule:calibration_alert:held
        expr: |-
          (
            max by (namespace, job, task, model, segment, rule, severity) (
              calibration_alert{job="calmon"} == 1
            )
            unless on (namespace, job) calibration_pushing{job="calmon"} == 1
          )
          or (
            last_over_time(rule:calibration_alert:held{job="calmon"}[6h]) == 1
            unless on (namespace, job)
            count by (namespace, job) (calibration_evaluation_timestamp_seconds{job="calmon"})
              >= on (namespace, job) max_over_time(job:calibration_replicas:count{job="calmon"}[10m])
          )
          or 0 * (last_over_time(rule:calibration_alert:held{job="calmon"}[6h]) == 1)
      - alert: CalibrationZ
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationZ"} == 1
        annotations:
          summary: A model's errors do not fit its probabilities.
          description: '{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, segment {{ $labels.segment }}.{{ range printf `topk(1, calibration_guarded_z{job="calmon",task=%q,model=%q,segment=%q,window!="all"})` $labels.task $labels.model $labels.segment | query }}{{ $window := .Labels.window }}{{ range printf `max(calibration_samples{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.{{ end }}{{ range printf `max(calibration_observed_expected_ratio{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Positives are {{ printf "%.2f" .Value }} times what it predicted.{{ end }}{{ range printf `max(calibration_slope{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).{{ end }}{{ end }} Open its page, and look for a release or a change of inputs.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationz
          dashboard_url: http://127.0.0.1:9470/model?task={{ urlquery $labels.task }}&model={{ urlquery $labels.model }}&segment={{ urlquery $labels.segment }}
      - alert: CalibrationReliability
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationReliability"} == 1
        annotations:
          summary: A model's probabilities are off in part of their range.
          description: '{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, segment {{ $labels.segment }}.{{ range printf `topk(1, calibration_guarded_z{job="calmon",task=%q,model=%q,segment=%q,window!="all"})` $labels.task $labels.model $labels.segment | query }}{{ $window := .Labels.window }}{{ range printf `max(calibration_samples{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.{{ end }}{{ range printf `max(calibration_observed_expected_ratio{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Positives are {{ printf "%.2f" .Value }} times what it predicted.{{ end }}{{ range printf `max(calibration_slope{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).{{ end }}{{ end }} Open its page, and look for a release or a change of inputs.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationreliability
          dashboard_url: http://127.0.0.1:9470/model?task={{ urlquery $labels.task }}&model={{ urlquery $labels.model }}&segment={{ urlquery $labels.segment }}
      - alert: CalibrationDrift
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationDrift"} == 1
        annotations:
          summary: A model's probabilities have drifted from what happens.
          description: '{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, segment {{ $labels.segment }}.{{ range printf `topk(1, calibration_guarded_z{job="calmon",task=%q,model=%q,segment=%q,window!="all"})` $labels.task $labels.model $labels.segment | query }}{{ $window := .Labels.window }}{{ range printf `max(calibration_samples{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.{{ end }}{{ range printf `max(calibration_observed_expected_ratio{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Positives are {{ printf "%.2f" .Value }} times what it predicted.{{ end }}{{ range printf `max(calibration_slope{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).{{ end }}{{ end }} Open its page, and look for a release or a change of inputs.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationdrift
          dashboard_url: http://127.0.0.1:9470/model?task={{ urlquery $labels.task }}&model={{ urlquery $labels.model }}&segment={{ urlquery $labels.segment }}
      - alert: CalibrationCertainMisses
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationCertainMisses"} == 1
        annotations:
          summary: A model was certain and wrong.
          description: '{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, segment {{ $labels.segment }}.{{ range printf `topk(1, calibration_guarded_z{job="calmon",task=%q,model=%q,segment=%q,window!="all"})` $labels.task $labels.model $labels.segment | query }}{{ $window := .Labels.window }}{{ range printf `max(calibration_samples{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.{{ end }}{{ range printf `max(calibration_observed_expected_ratio{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Positives are {{ printf "%.2f" .Value }} times what it predicted.{{ end }}{{ range printf `max(calibration_slope{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).{{ end }}{{ end }} Open its page, and look for a release or a change of inputs.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationcertainmisses
          dashboard_url: http://127.0.0.1:9470/model?task={{ urlquery $labels.task }}&model={{ urlquery $labels.model }}&segment={{ urlquery $labels.segment }}
      - alert: CalibrationCustomRule
        expr: rule:calibration_alert:held{job="calmon", rule!~"Calibration(Z|Reliability|Drift|CertainMisses|FeedStale|SourceDown|LabelsMissing|LabelsLate|LabelsUnmatched|IdsReused|PredictionsRejected|SeriesLimit|RecordsLost|ReadingPaused)"} == 1
        annotations:
          summary: A rule of your own is firing.
          description: '{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, segment {{ $labels.segment }}.{{ range printf `topk(1, calibration_guarded_z{job="calmon",task=%q,model=%q,segment=%q,window!="all"})` $labels.task $labels.model $labels.segment | query }}{{ $window := .Labels.window }}{{ range printf `max(calibration_samples{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.{{ end }}{{ range printf `max(calibration_observed_expected_ratio{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} Positives are {{ printf "%.2f" .Value }} times what it predicted.{{ end }}{{ range printf `max(calibration_slope{job="calmon",task=%q,model=%q,segment=%q,window=%q})` $labels.task $labels.model $labels.segment $window | query }} The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).{{ end }}{{ end }} Open its page, and look for a release or a change of inputs.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationcustomrule
          dashboard_url: http://127.0.0.1:9470/model?task={{ urlquery $labels.task }}&model={{ urlquery $labels.model }}&segment={{ urlquery $labels.segment }}
      - alert: CalibrationFeedStale
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationFeedStale"} == 1
        annotations:
          summary: A feed has stood still.
          description: 'Task {{ $labels.task }}: its predictions or labels have stopped, so nothing new is judged. Check their producers.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationfeedstale
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationSourceDown
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationSourceDown"} == 1
        annotations:
          summary: A source cannot be read.
          description: 'Task {{ $labels.task }}: Kafka does not answer, or a topic or folder is missing. `calmon check` names the cause.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationsourcedown
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationLabelsMissing
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationLabelsMissing"} == 1
        annotations:
          summary: Labels are missing.
          description: 'Task {{ $labels.task }}: far fewer predictions get a label than usual, so its models are not judged. Check the label job and its rejects.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelsmissing
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationLabelsLate
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationLabelsLate"} == 1
        annotations:
          summary: Labels arrive after settle_after.
          description: 'Task {{ $labels.task }}: one class is often labelled too late, so its models are not judged. Clear the label backlog or raise settle_after.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelslate
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationLabelsUnmatched
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationLabelsUnmatched"} == 1
        annotations:
          summary: Labels find no prediction.
          description: 'Task {{ $labels.task }}: many labels have an id that no prediction has. Compare both feeds with `calmon check`.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationlabelsunmatched
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationIdsReused
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationIdsReused"} == 1
        annotations:
          summary: Prediction ids are reused.
          description: 'Task {{ $labels.task }}: different predictions share an id, and only the first is judged. Check fields.id.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationidsreused
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationPredictionsRejected
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationPredictionsRejected"} == 1
        annotations:
          summary: Predictions are being rejected.
          description: 'Task {{ $labels.task }}: a large share of its predictions is faulty and left out. Look at the rejects by reason.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationpredictionsrejected
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationSeriesLimit
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationSeriesLimit"} == 1
        annotations:
          summary: A task has reached max_series.
          description: 'Task {{ $labels.task }}: new models and segments are not watched. Look for an unbounded name, or raise the limit.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationserieslimit
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationRecordsLost
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationRecordsLost"} == 1
        annotations:
          summary: Records were deleted before they were read.
          description: "Task {{ $labels.task }}: a topic's retention ran out or it was recreated. Send the records again if they exist."
          runbook_url: http://127.0.0.1:9470/runbook#calibrationrecordslost
          dashboard_url: http://127.0.0.1:9470/
      - alert: CalibrationReadingPaused
        expr: rule:calibration_alert:held{job="calmon", rule="CalibrationReadingPaused"} == 1
        annotations:
          summary: Reading is paused, for lack of disk or for a slow system clock.
          description: 'Task {{ $labels.task }}: enlarge the volume, or set the clock if it is slow. Delete nothing from the state.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationreadingpaused
          dashboard_url: http://127.0.0.1:9470/
  - name: calmon-monitor
    rules:
      - alert: CalibrationMonitorDown
        expr: absent(calibration_evaluation_timestamp_seconds{job="calmon"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: calmon is down, so no model is watched.
          description: "No replica of job {{ $labels.job }} serves verdicts. Check Prometheus's targets, then calmon's log: exit code 2 is a bad config. A restart loses nothing."
          runbook_url: http://127.0.0.1:9470/runbook#calibrationmonitordown
      - alert: CalibrationReplicaDown
        expr: |-
          (max by (namespace, job, instance) (up{job="calmon"}) == 0 and on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"})
          or (
            -max by (namespace, job, instance) (ALERTS{job="calmon", alertname="CalibrationReplicaDown", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A calmon replica is down.
          description: '{{ $labels.instance }} cannot be scraped. Read its log.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationreplicadown
      - alert: CalibrationMonitorRestarting
        expr: |-
          max by (namespace, job, instance) (changes(process_start_time_seconds{job="calmon"}[1h])) > 3
          or (
            -max by (namespace, job, instance) (ALERTS{job="calmon", alertname="CalibrationMonitorRestarting", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: calmon keeps restarting.
          description: '{{ $labels.instance }} keeps restarting. Read its previous log and exit reason.{{ if ge $value 0.0 }} It restarted {{ $value }} times in the last hour.{{ end }}'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationmonitorrestarting
      - alert: CalibrationEvaluationStalled
        expr: |-
          time() - max by (namespace, job, instance) (calibration_evaluation_timestamp_seconds{job="calmon"}) > 15 * 60
          or (
            -max by (namespace, job, instance) (ALERTS{job="calmon", alertname="CalibrationEvaluationStalled", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 2m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: calmon has stopped evaluating.
          description: '{{ $labels.instance }} serves old gauges. Read its log and restart it.{{ if ge $value 0.0 }} It last evaluated {{ $value | humanizeDuration }} ago.{{ end }}'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationevaluationstalled
      - alert: CalibrationLagging
        expr: |-
          (
            sum by (namespace, job, task, stream, instance) (calibration_source_lag_records{job="calmon"}) > 1000
              > on (namespace, job, task, stream) group_left ()
            5 * 60 * max by (namespace, job, task, stream) (sum without (outcome) (rate(calibration_events_total{job="calmon"}[15m])))
          )
          or (
            -max by (namespace, job, task, stream, instance) (ALERTS{job="calmon", alertname="CalibrationLagging", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: calmon is behind with its reading.
          description: '{{ $labels.instance }} is behind on the {{ $labels.stream }} of task {{ $labels.task }}, so verdicts are late.{{ if ge $value 0.0 }} {{ $value | humanize }} records are unread.{{ end }}'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationlagging
      - alert: CalibrationRejecting
        expr: |-
          max by (namespace, job, task, stream) (sum without (outcome) (rate(calibration_events_total{job="calmon", outcome="rejected"}[15m])))
            / max by (namespace, job, task, stream) (sum without (outcome) (rate(calibration_events_total{job="calmon"}[15m])))
            > 0.01
          or (
            -max by (namespace, job, task, stream) (ALERTS{job="calmon", alertname="CalibrationRejecting", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: calmon is rejecting events.
          description: Some {{ $labels.stream }} of task {{ $labels.task }} are faulty. Look at the rejects by reason.{{ if ge $value 0.0 }} {{ $value | humanizePercentage }} are rejected.{{ end }}
          runbook_url: http://127.0.0.1:9470/runbook#calibrationrejecting
      - alert: CalibrationDiskFilling
        expr: |-
          max by (namespace, job, instance) (
            calibration_disk_free_bytes{job="calmon"} / calibration_disk_size_bytes{job="calmon"} < 0.15
            or (
              calibration_disk_free_bytes{job="calmon"} / calibration_disk_size_bytes{job="calmon"} < 0.4
              and predict_linear(calibration_disk_free_bytes{job="calmon"}[1d], 4 * 86400) < 0
            )
          )
          or (
            -max by (namespace, job, instance) (ALERTS{job="calmon", alertname="CalibrationDiskFilling", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: calmon's disk is filling.
          description: '{{ $labels.instance }} will pause reading when its disk is full. Enlarge the volume.{{ if ge $value 0.0 }} {{ $value | humanizePercentage }} is free.{{ end }}'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationdiskfilling
      - alert: CalibrationReloadFailed
        expr: |-
          max by (namespace, job, instance) (calibration_config_last_reload_successful{job="calmon"}) == 0
          or (
            -max by (namespace, job, instance) (ALERTS{job="calmon", alertname="CalibrationReloadFailed", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: calmon could not load its new config.
          description: '{{ $labels.instance }} runs on its old config and would not survive a restart. Its log names the line and the key.'
          runbook_url: http://127.0.0.1:9470/runbook#calibrationreloadfailed
      - alert: CalibrationPushFailing
        expr: |-
          (
            sum by (namespace, job, alertmanager) (increase(calibration_pushes_total{job="calmon", result="failure"}[5m])) > 0
            unless sum by (namespace, job, alertmanager) (increase(calibration_pushes_total{job="calmon", result="success"}[5m])) > 0
          )
          or (
            -max by (namespace, job, alertmanager) (ALERTS{job="calmon", alertname="CalibrationPushFailing", alertstate="firing"})
            unless on (namespace, job) calibration_evaluation_timestamp_seconds{job="calmon"}
          )
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: calmon cannot push its alerts.
          description: No push to {{ $labels.alertmanager }} succeeds. See calmon's pages for what is firing, and its log for the cause.
          runbook_url: http://127.0.0.1:9470/runbook#calibrationpushfailing
