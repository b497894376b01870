# Prometheus rules for `archiver status --prometheus`. examples/crontab writes the file that node_exporter reads.
groups:
  - name: archiver
    rules:
      - alert: ArchiverJobStale
        expr: time() - archiver_job_last_success_timestamp_seconds{kind=~"capture|export"} > 2 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} of {{ $labels.archive }} has not succeeded for two hours"

      - alert: ArchiverJobFailing
        expr: archiver_job_failures_in_a_row{kind!="verify"} >= 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} of {{ $labels.archive }} has failed {{ $value }} times in a row"

      - alert: ArchiverDamage
        expr: archiver_damaged_files > 0 or archiver_job_failures_in_a_row{kind="verify"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.archive }} is damaged, or did not pass verify"

      - alert: ArchiverNotVerified
        expr: time() - archiver_job_last_success_timestamp_seconds{kind="verify"} > 8 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.archive }} has not passed a full verify for eight days"

      - alert: ArchiverLockHeld
        expr: time() - (archiver_lock_taken_timestamp_seconds > 0) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A writer has held the lock of {{ $labels.archive }} for over an hour"

      # Without this one, the figures above could be old.
      - alert: ArchiverStatusStale
        expr: time() - archiver_status_timestamp_seconds > 1800 or absent(archiver_status_timestamp_seconds)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "`archiver status --prometheus` is failing, or is not being run"
