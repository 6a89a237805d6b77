# Prometheus alert rules for tailrace serve, scraped as the job "tailrace". Suit the thresholds to your disks and consumers.
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "If it is not running, its feeds' PostgreSQL slots are holding WAL."
      - alert: TailraceFeedFailed
        expr: max by (feed) (tailrace_feed_state{state="failed"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Feed {{ $labels.feed }} has failed"
          description: "The console and /connectors/{{ $labels.feed }}/status have the cause and its fix."
      - alert: TailraceFeedStuck
        expr: max by (feed) (tailrace_feed_stuck) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Feed {{ $labels.feed }} has work and makes no progress"
          description: "Its events in the console show which end it is waiting for."
      - alert: TailraceFeedLagging
        expr: max by (feed) (tailrace_feed_lag_seconds) > 300 unless on (feed) tailrace_feed_state{state=~"paused|stopped"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Feed {{ $labels.feed }} is {{ $value | humanizeDuration }} behind"
      - alert: TailraceFeedHoldsLog
        expr: max by (feed) (tailrace_feed_lag_bytes) > 10 * 1024 ^ 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Feed {{ $labels.feed }} has {{ $value | humanize1024 }}B of log to read"
          description: "PostgreSQL keeps it on disk for the feed, even a paused one. MySQL may purge it first."
      - alert: TailraceFeedReconnects
        expr: sum by (feed) (increase(tailrace_feed_errors_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Feed {{ $labels.feed }} keeps losing a connection"
      - alert: TailraceFeedParksChanges
        expr: sum by (feed) (increase(tailrace_feed_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sink of feed {{ $labels.feed }} has rejected changes"
          description: "They are in its dead letters, each with the reason."
