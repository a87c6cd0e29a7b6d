# Prometheus's rules for Brood. They expect the scrape job to be named "brood".
groups:
  - name: brood
    rules:
      - alert: BroodDown
        expr: up{job="brood"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: BroodDatabaseDown
        expr: brood_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach its database" }
      - alert: BroodDiskAtReserve
        expr: brood_disk_bytes{kind="free"} < 2 ^ 30
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} is about to refuse creates and pauses for lack of disk" }
      - alert: BroodDiskFilling
        expr: predict_linear(brood_disk_bytes{kind="free"}[1h], 4 * 3600) < 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} will fill its disk within four hours" }
      - alert: BroodMemoryShort
        expr: avg_over_time(brood_memory_short[10m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is too short of memory to start sandboxes" }
      - alert: BroodStartsQueued
        expr: brood_starts{state="queued"} > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Sandboxes keep waiting to start on {{ $labels.instance }}" }
      # A series appears with its first ending, which increase() does not count.
      - alert: BroodSandboxesLost
        expr: >-
          increase(brood_sandbox_endings_total{reason=~"host_fault|out_of_memory"}[15m]) > 0
          or brood_sandbox_endings_total{reason=~"host_fault|out_of_memory"} unless brood_sandbox_endings_total offset 15m
        for: 0m
        labels: { severity: warning }
        annotations: { summary: "Sandboxes on {{ $labels.instance }} ended with {{ $labels.reason }}" }
      - alert: BroodRequestsFailing
        expr: >-
          sum by (instance) (rate(brood_request_duration_seconds_count{status=~"5.."}[5m]))
          / sum by (instance) (rate(brood_request_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} fails over 5% of its requests" }
