groups:
  - name: meridian
    rules:
      - alert: MeridianDown
        expr: absent(meridian_ready{job="meridian"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No pod is ready for clients."
          runbook: docs/monitoring.md#meridiandown
      - alert: MeridianDatabaseDown
        expr: meridian_database_up{job="meridian"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Postgres."
          runbook: docs/monitoring.md#meridiandatabasedown
      - alert: MeridianCommitsStalled
        expr: >-
          meridian_queue_depth{job="meridian",queue="commit"} > 0
          and on (instance) rate(meridian_stage_seconds_count{job="meridian",stage="commit"}[2m]) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has events waiting and commits none."
          runbook: docs/monitoring.md#meridiancommitsstalled
      - alert: MeridianHistoryLost
        expr: increase(meridian_histories_lost_total{job="meridian"}[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has found that Postgres lost commits."
          runbook: docs/monitoring.md#meridianhistorylost
      - alert: MeridianProcessDown
        expr: up{job="meridian"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/monitoring.md#meridianprocessdown
      - alert: MeridianPodUnready
        expr: meridian_ready{job="meridian"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready for clients."
          runbook: docs/monitoring.md#meridianpodunready
      - alert: MeridianBusDown
        expr: meridian_bus_up{job="meridian"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has lost the bus."
          runbook: docs/monitoring.md#meridianbusdown
      - alert: MeridianErrors
        expr: rate(meridian_errors_total{job="meridian"}[5m]) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps meeting errors."
          runbook: docs/monitoring.md#meridianerrors
      - alert: MeridianSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(meridian_stage_seconds_bucket{job="meridian",stage="commit"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One commit in a hundred takes over a second."
          runbook: docs/monitoring.md#meridianslowcommits
      - alert: MeridianSlowQueries
        expr: histogram_quantile(0.99, sum by (le) (rate(meridian_stage_seconds_bucket{job="meridian",stage="query"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One query in a hundred takes over a second."
          runbook: docs/monitoring.md#meridianslowqueries
      - alert: MeridianConsumerLag
        expr: max by (consumer) (meridian_consumer_lag_seconds{job="meridian"}) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.consumer }} consumer is over five minutes behind."
          runbook: docs/monitoring.md#meridianconsumerlag
      - alert: MeridianJobsWaiting
        expr: max(meridian_job_wait_seconds{job="meridian"} > 300)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A job has been due for over five minutes."
          runbook: docs/monitoring.md#meridianjobswaiting
      - alert: MeridianSaturated
        expr: rate(meridian_thread_busy_seconds_total{job="meridian"}[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no time to spare on the thread that serves its sockets."
          runbook: docs/monitoring.md#meridiansaturated
      - alert: MeridianMemory
        expr: process_resident_memory_bytes{job="meridian"} / meridian_memory_limit_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit of memory."
          runbook: docs/monitoring.md#meridianmemory
      - alert: MeridianOpenFiles
        expr: process_open_fds{job="meridian"} / process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit of open files."
          runbook: docs/monitoring.md#meridianopenfiles
