# For promtool. One task fails and another lags; both daemons report each, and one alert fires.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sluice_master_leader{instance="m"}', values: 1+0x20 0+0x10}
      - {series: 'sluice_task_state{instance="m",task="a",source="s",state="failed"}', values: 0 0 1}
      - {series: 'sluice_task_state{instance="w",task="a",source="s",state="failed"}', values: 0 0 1}
      - {series: 'sluice_lag_seconds{instance="m",task="b",source="s"}', values: 0+60x20}
      - {series: 'sluice_lag_seconds{instance="w",task="b",source="s"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: SluiceTaskFailed}
      - eval_time: 2m
        alertname: SluiceTaskFailed
        exp_alerts:
          - exp_labels: {severity: critical, task: a, source: s}
            exp_annotations: {summary: An error has paused a on s. Run query-error.}
      - {eval_time: 15m, alertname: SluiceLagHigh}
      - eval_time: 20m
        alertname: SluiceLagHigh
        exp_alerts:
          - exp_labels: {severity: warning, task: b, source: s}
            exp_annotations: {summary: b is 20m 0s behind s.}
      - {eval_time: 20m, alertname: SluiceNoLeader}
      - eval_time: 25m
        alertname: SluiceNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No master leads. Replication goes on, but nothing can be changed or moved.

  # A fault shows at once. A quick check that passes does not silence the full one before it.
  - interval: 1m
    input_series:
      - {series: 'sluice_task_state{task="a",source="s",state="retrying"}', values: 0 1}
      - {series: 'sluice_check_consistent{task="a",kind="full"}', values: 0 0}
      - {series: 'sluice_check_consistent{task="a",kind="quick"}', values: _ 1}
      - {series: 'sluice_check_different_rows{task="a",kind="full"}', values: 3 3}
      - {series: 'sluice_check_different_rows{task="a",kind="quick"}', values: _ 0}
      - {series: 'sluice_check_consistent{task="b",kind="full"}', values: 1 1}
      - {series: 'sluice_check_failed{task="b"}', values: 0 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: SluiceTaskInterrupted}
      - eval_time: 1m
        alertname: SluiceTaskInterrupted
        exp_alerts:
          - exp_labels: {severity: warning, task: a, source: s}
            exp_annotations: {summary: a on s is interrupted. Run query-status.}
      - eval_time: 1m
        alertname: SluiceDataDiffers
        exp_alerts:
          - exp_labels: {severity: critical, task: a}
            exp_annotations: {summary: A check found 3 wrong rows in a. Run check-status.}
      - {eval_time: 0m, alertname: SluiceCheckNotPassed}
      - eval_time: 1m
        alertname: SluiceCheckNotPassed
        exp_alerts:
          - exp_labels: {severity: warning, task: b}
            exp_annotations: {summary: A check could not show that b is equal. Run check-status.}
