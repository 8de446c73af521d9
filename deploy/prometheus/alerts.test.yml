# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: A stopped daemon fires
    interval: 1m
    input_series:
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="bad"}', values: 0x15}
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="good"}', values: 0+60x15}
    alert_rule_test:
      - alertname: RetentiondDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: retentiond has stopped reporting, so nothing expires. Run `retentiond status`.

  - name: A vanished file fires
    interval: 1m
    input_series:
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="bad"}', values: 0 60 stale}
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="good"}', values: 0+60x30}
    alert_rule_test:
      - alertname: RetentiondMetricsGone
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: retentiond's metrics are no longer collected. Check metrics.textfile and node_exporter.

  - name: A config that is soon fixed does not fire
    interval: 1m
    input_series:
      - {series: 'retentiond_config_valid{instance="bad"}', values: 0x10}
      - {series: 'retentiond_config_valid{instance="good"}', values: 1x7 0 0 0}
    alert_rule_test:
      - alertname: RetentiondConfigRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: retentiond acts as warn until its config is fixed. Run `retentiond plan` for the mistake.

  - name: A long interval or a stopped daemon is no failing pass
    interval: 1m
    input_series:
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="bad"}', values: 0+60x60}
      - {series: 'retentiond_interval_seconds{instance="bad"}', values: 60x60}
      - {series: 'retentiond_last_success_timestamp_seconds{instance="bad",layer="notes"}', values: 0x60}
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="daily"}', values: 0+60x60}
      - {series: 'retentiond_interval_seconds{instance="daily"}', values: 86400x60}
      - {series: 'retentiond_last_success_timestamp_seconds{instance="daily",layer="notes"}', values: 0x60}
      - {series: 'retentiond_heartbeat_timestamp_seconds{instance="stopped"}', values: 0x60}
      - {series: 'retentiond_interval_seconds{instance="stopped"}', values: 60x60}
      - {series: 'retentiond_last_success_timestamp_seconds{instance="stopped",layer="notes"}', values: 0x60}
    alert_rule_test:
      - alertname: RetentiondPassFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, layer: notes, severity: warning}
            exp_annotations:
              summary: The notes pass does not succeed. Run `retentiond status`.

  - name: A backlog that drains does not fire
    interval: 1m
    input_series:
      - {series: 'retentiond_backlog_items{instance="bad",layer="sessions"}', values: 5x240}
      - {series: 'retentiond_backlog_items{instance="good",layer="sessions"}', values: 900-1x240}
    alert_rule_test:
      - alertname: RetentiondBacklogStuck
        eval_time: 4h
        exp_alerts:
          - exp_labels: {instance: bad, layer: sessions, severity: warning}
            exp_annotations:
              summary: Items of sessions are kept past their time. See action.deferred in the log.

  - name: The first failure fires, and an old one does not
    interval: 1m
    input_series:
      - {series: 'retentiond_actions_total{instance="bad",layer="notes",action="vault",outcome="failed"}', values: _x50 1x10}
      - {series: 'retentiond_actions_total{instance="good",layer="notes",action="vault",outcome="failed"}', values: 1x60}
    alert_rule_test:
      - alertname: RetentiondActionsFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, layer: notes, action: vault, outcome: failed, severity: warning}
            exp_annotations:
              summary: An action on notes failed. See action.failed in the log.

  - name: A degraded watcher fires
    interval: 1m
    input_series:
      - {series: 'retentiond_watcher_healthy{instance="bad"}', values: 0x40}
      - {series: 'retentiond_watcher_healthy{instance="good"}', values: 1x40}
    alert_rule_test:
      - alertname: RetentiondWatcherDegraded
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Some memory writes are checked only at the next pass. Run `retentiond status`.

  - name: Only a critical finding fires
    interval: 1m
    input_series:
      - {series: 'retentiond_open_findings{instance="bad",check="secrets",severity="critical"}', values: 1x10}
      - {series: 'retentiond_open_findings{instance="good",check="budget",severity="warning"}', values: 1x10}
    alert_rule_test:
      - alertname: RetentiondCriticalFinding
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, check: secrets, severity: critical}
            exp_annotations:
              summary: The secrets check has a critical finding. Run `retentiond status`.

  - name: Warn fires only with items due
    interval: 5m
    input_series:
      - {series: 'retentiond_planned_items{instance="bad",layer="notes"}', values: 3x2100}
      - {series: 'retentiond_enforcing{instance="bad"}', values: 0x2100}
      - {series: 'retentiond_planned_items{instance="good",layer="notes"}', values: 0x2100}
      - {series: 'retentiond_enforcing{instance="good"}', values: 0x2100}
    alert_rule_test:
      - alertname: RetentiondLeftInWarn
        eval_time: 7d1h
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: Items have been due for a week, and warn removes none. Run `retentiond plan`.
