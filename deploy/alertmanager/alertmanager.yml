# A starting point, for alerts that calmon pushes and for those from its Prometheus rules alike.
# The receivers are empty: give each a pagerduty_configs, slack_configs or the like.
route:
  receiver: tickets
  routes:
    # One fault is one notification: a model's rules and segments go together.
    - matchers: ['model != ""']
      group_by: [namespace, job, task, model]
      # Long enough for a feed alert to arrive and inhibit it.
      group_wait: 1m
      group_interval: 30m
      repeat_interval: 12h
      routes: &by_severity
        - matchers: [severity = critical]
          receiver: pages
    # A task's feed alerts go together, and so do those about calmon itself.
    - matchers: [alertname =~ "Calibration.*"]
      group_by: [namespace, job, task]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 12h
      routes: *by_severity

inhibit_rules:
  # Under these a task's models are not being judged, so their alerts have nothing new to say.
  - source_matchers:
      - alertname =~ "Calibration(FeedStale|SourceDown|LabelsMissing|LabelsLate|LabelsUnmatched)"
    target_matchers: ['model != ""']
    equal: [namespace, job, task]
  # A cause inhibits its symptoms.
  - source_matchers: [alertname =~ "Calibration(SourceDown|ReadingPaused)"]
    target_matchers: [alertname =~ "Calibration(FeedStale|Lagging)"]
    equal: [namespace, job, task]
  # The next two leave out `job`, which a pushed alert lacks.
  - source_matchers: [alertname = CalibrationPredictionsRejected]
    target_matchers: [alertname = CalibrationRejecting, stream = predictions]
    equal: [task]
  - source_matchers: [alertname = CalibrationLabelsMissing]
    target_matchers: [alertname = CalibrationRejecting, stream = labels]
    equal: [task]

receivers:
  - name: tickets
  - name: pages
