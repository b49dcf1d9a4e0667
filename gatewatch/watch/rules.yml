# Example Prometheus rules for `gatewatch watch --metrics`, scraped as the job "gatewatch".
groups:
  - name: gatewatch
    rules:
      - alert: GatewatchDown
        expr: up{job="gatewatch"} == 0 or absent(up{job="gatewatch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is watching the agents on {{ $labels.instance }}"
      - alert: GatewatchHung
        expr: time() - gatewatch_last_snapshot_timestamp_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The watcher on {{ $labels.instance }} answers but has stopped looking"
      - alert: HostDown
        expr: gatewatch_host_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.host }}; `gatewatch hosts` there says why"
      - alert: AgentStuck
        expr: gatewatch_findings{severity="stuck"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} on {{ or $labels.host $labels.instance }}; run `gatewatch status` there"
      - alert: AgentNeedsAttention
        expr: gatewatch_findings{severity="attention"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} on {{ or $labels.host $labels.instance }}; run `gatewatch status` there"
      - alert: SupervisorDown
        expr: gatewatch_supervisor_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.supervisor }} does not answer on {{ or $labels.host $labels.instance }}"
      - alert: GateLeftOpen
        expr: gatewatch_open_gates > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A bypass has been in force for an hour on {{ or $labels.host $labels.instance }}; see `gatewatch bypasses`"
      - alert: GatewatchAlarm
        expr: gatewatch_alarms > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Hooks may be off on {{ or $labels.host $labels.instance }}; run `gatewatch doctor` there"
      - alert: AlertsNotDelivered
        expr: increase(gatewatch_alert_deliveries_total{result="failed"}[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "An alert URL keeps failing on {{ $labels.instance }}; run `gatewatch test-alert` there"
