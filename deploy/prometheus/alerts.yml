groups:
  - name: retentiond
    rules:
      # node_exporter goes on serving the file of a daemon that has stopped.
      - alert: RetentiondDown
        expr: time() - retentiond_heartbeat_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: retentiond has stopped reporting, so nothing expires. Run `retentiond status`.

      - alert: RetentiondMetricsGone
        expr: last_over_time(retentiond_heartbeat_timestamp_seconds[1d]) unless retentiond_heartbeat_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: retentiond's metrics are no longer collected. Check metrics.textfile and node_exporter.

      - alert: RetentiondConfigRejected
        expr: retentiond_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: retentiond acts as warn until its config is fixed. Run `retentiond plan` for the mistake.

      # Against the heartbeat, so that a stopped daemon raises one alert. `upkeep` may wait 30 minutes for the index.
      - alert: RetentiondPassFailing
        expr: >-
          -retentiond_last_success_timestamp_seconds + ignoring (layer) group_left ()
          (retentiond_heartbeat_timestamp_seconds - 2 * retentiond_interval_seconds) > 1800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.layer }} pass does not succeed. Run `retentiond status`.

      - alert: RetentiondBacklogStuck
        expr: retentiond_backlog_items > 0 and retentiond_backlog_items >= retentiond_backlog_items offset 1h
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Items of {{ $labels.layer }} are kept past their time. See action.deferred in the log.

      # A series starts at its first failure, which `increase` alone would miss.
      - alert: RetentiondActionsFailing
        expr: >-
          increase(retentiond_actions_total{outcome="failed"}[30m]) > 0
          or (retentiond_actions_total{outcome="failed"} unless retentiond_actions_total offset 30m)
        labels: {severity: warning}
        annotations:
          summary: An action on {{ $labels.layer }} failed. See action.failed in the log.

      - alert: RetentiondWatcherDegraded
        expr: retentiond_watcher_healthy == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some memory writes are checked only at the next pass. Run `retentiond status`.

      - alert: RetentiondCriticalFinding
        expr: retentiond_open_findings{severity="critical"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.check }} check has a critical finding. Run `retentiond status`.

      - alert: RetentiondLeftInWarn
        expr: sum without (layer) (retentiond_planned_items) > 0 and retentiond_enforcing == 0
        for: 7d
        labels: {severity: info}
        annotations:
          summary: Items have been due for a week, and warn removes none. Run `retentiond plan`.
