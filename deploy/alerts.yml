# Prometheus alert rules. They expect every master and worker in a job called "sluice".
# The leader and a subtask's worker both report that subtask, hence "max by".
groups:
  - name: sluice
    rules:
      - alert: SluiceProgramDown
        expr: up{job="sluice"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SluiceNoLeader
        expr: absent(sluice_master_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No master leads. Replication goes on, but nothing can be changed or moved."

      - alert: SluiceStatusStale
        expr: time() - sluice_sample_timestamp_seconds > 60
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the state of the cluster."

      - alert: SluiceWorkerOffline
        expr: max by (worker) (sluice_worker_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} is offline."

      - alert: SluiceSourceDown
        expr: max by (source) (sluice_source_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} does not answer, or has no binlog."

      - alert: SluiceTaskFailed
        expr: max by (task, source) (sluice_task_state{state="failed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "An error has paused {{ $labels.task }} on {{ $labels.source }}. Run query-error."

      - alert: SluiceTaskInterrupted
        expr: max by (task, source) (sluice_task_state{state=~"retrying|stalled|unreachable"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} on {{ $labels.source }} is interrupted. Run query-status."

      - alert: SluiceTaskStalled
        expr: max by (task, source) (sluice_task_state{state=~"retrying|stalled|unreachable"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} on {{ $labels.source }} gets nowhere. Run query-status."

      - alert: SluiceTaskPaused
        expr: max by (task, source) (sluice_task_state{state="paused"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} on {{ $labels.source }} is still paused by hand."

      - alert: SluiceLagHigh
        expr: max by (task, source) (sluice_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} is {{ $value | humanizeDuration }} behind {{ $labels.source }}."

      - alert: SluiceShardLockWaiting
        expr: max by (task) (sluice_shard_locks) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A table of {{ $labels.task }} waits for shards to run a DDL. Run show-ddl-locks."

      - alert: SluiceDataDiffers
        expr: max by (task) (sluice_check_different_rows) > 0
        labels: {severity: critical}
        annotations:
          summary: "A check found {{ $value }} wrong rows in {{ $labels.task }}. Run check-status."

      - alert: SluiceCheckNotPassed
        expr: >-
          (min by (task) (sluice_check_consistent) == 0 or max by (task) (sluice_check_failed) == 1)
          unless max by (task) (sluice_check_different_rows) > 0
        labels: {severity: warning}
        annotations:
          summary: "A check could not show that {{ $labels.task }} is equal. Run check-status."

      - alert: SluiceChecksUnreadable
        expr: max by (task) (sluice_check_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The checks and validators of {{ $labels.task }} cannot be read."

      - alert: SluiceValidatorErrors
        expr: max by (task, source) (sluice_validator_errors) > 0
        labels: {severity: critical}
        annotations:
          summary: "The validator found wrong rows in {{ $labels.task }}. Run validation show-error."

      - alert: SluiceValidatorFailed
        expr: max by (task, source) (sluice_validator_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An error holds up the validator of {{ $labels.task }}. Run validation status."

      - alert: SluiceSwitchNeedsAttention
        expr: max by (task) (sluice_switch_needs_attention) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "A switch of {{ $labels.task }} is unfinished, or its old server is written. Run query-status."
