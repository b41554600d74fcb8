# For `promtool test rules`. Each alert is quiet while all is well and a moment before it is due, and then fires.
rule_files: [../../../config/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a busy scheduler, then a new leader for five minutes, then a stall
    interval: 1m
    input_series:
      - {series: 'allot_scheduler_silence_seconds', values: 2x19 900+60x5 0x3 61+60x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: AllotSchedulerStalled}
      - {eval_time: 25m, alertname: AllotSchedulerStalled}
      - {eval_time: 39m, alertname: AllotSchedulerStalled}
      - eval_time: 40m
        alertname: AllotSchedulerStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Pods wait, and Allot's kube-scheduler does not ask where to put them. Run `allot doctor`.

  - name: a burst of twenty minutes, in which the scheduler then stalls
    interval: 1m
    input_series:
      - {series: 'allot_scheduler_silence_seconds', values: 0+60x40}
      - {series: 'allot_binds_total{result="succeeded"}', values: 0+3000x20 60000x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: AllotSchedulerStalled}
      - eval_time: 33m
        alertname: AllotSchedulerStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Pods wait, and Allot's kube-scheduler does not ask where to put them. Run `allot doctor`.

  - name: a wait within quota outlasts a change of leader, and a reclaim or a loan is no such wait
    interval: 1m
    input_series:
      - {series: 'allot_queue_within_quota_wait_seconds{queue="owed", instance="a"}', values: 61+60x7 stale}
      - {series: 'allot_queue_within_quota_wait_seconds{queue="owed", instance="b"}', values: _x8 541+60x20}
      - {series: 'allot_queue_within_quota_wait_seconds{queue="reclaiming"}', values: 61+60x5 0x20}
      - {series: 'allot_queue_within_quota_wait_seconds{queue="borrower"}', values: 0x30}
      - {series: 'allot_queue_longest_wait_seconds{queue="borrower"}', values: 3600+60x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: AllotPodWaitsWithinQuota}
      - eval_time: 15m
        alertname: AllotPodWaitsWithinQuota
        exp_alerts:
          - exp_labels: {severity: warning, queue: owed}
            exp_annotations:
              summary: A pod of queue owed waits, though its quota has room for it. Run `allot why` on it.

  - name: a queue that is applied soon after its pods is not missed
    interval: 1m
    input_series:
      - {series: 'allot_queue_missing_pods{queue="taem"}', values: 3x12 stale}
      - {series: 'allot_queue_missing_pods{queue="late"}', values: 1x2 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotQueueMissing}
      - eval_time: 10m
        alertname: AllotQueueMissing
        exp_alerts:
          - exp_labels: {severity: warning, queue: taem}
            exp_annotations:
              summary: Pods wait because queue taem, or a parent of it, does not exist. Run `allot queues`.
      - {eval_time: 13m, alertname: AllotQueueMissing}

  - name: unhealthy GPUs with and without a name, and a device plugin that restarts
    interval: 1m
    input_series:
      - {series: 'allot_gpu_unhealthy{node="n1", gpu="GPU-1a2b"}', values: 1x15}
      - {series: 'allot_gpu_unhealthy{node="n2"}', values: 2x15}
      - {series: 'allot_gpu_unhealthy{node="restarting"}', values: 8x3 stale}
      - {series: 'allot_gpu_cordoned{node="n3", gpu="GPU-3c4d"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: AllotGpuUnhealthy}
      - eval_time: 10m
        alertname: AllotGpuUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, node: n1, gpu: GPU-1a2b}
            exp_annotations:
              summary: GPU-1a2b on node n1 is unhealthy. Run `allot gpus`.
          - exp_labels: {severity: warning, node: n2}
            exp_annotations:
              summary: A GPU on node n2 is unhealthy. Run `allot gpus`.

  - name: one replica is down, then both
    interval: 1m
    input_series:
      - {series: 'up{job="allot", instance="a"}', values: 0x20}
      - {series: 'up{job="allot", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: AllotDown}
      - eval_time: 15m
        alertname: AllotDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Allot answers. Running pods are unharmed, but no new pod can share a GPU.

  - name: the leader is in trouble from the tenth minute
    interval: 1m
    input_series:
      - {series: 'allot_leader{instance="a"}', values: 0x20}
      - {series: 'allot_leader{instance="b"}', values: 1x9 0x10}
      - {series: 'allot_rules_unreadable', values: 0x9 1x10}
      - {series: 'allot_watch_lag_seconds', values: 30x9 31x10}
      - {series: 'allot_findings{reason="GPUOverfull"}', values: 0x9 1x10}
      - {series: 'allot_findings{reason="ReservationOrphaned"}', values: 4x20}
    alert_rule_test:
      - {eval_time: 11m, alertname: AllotHasNoLeader}
      - eval_time: 12m
        alertname: AllotHasNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Allot leads, so no pod is being placed.
      - {eval_time: 11m, alertname: AllotCannotReadRules}
      - eval_time: 12m
        alertname: AllotCannotReadRules
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Allot may not list queues, quotas, budgets or claims, so it places nothing. Run `allot doctor`.
      - {eval_time: 14m, alertname: AllotWatchLate}
      - eval_time: 15m
        alertname: AllotWatchLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Allot's pod watch is over 30 s late. That is safe, but freed room is reused late.
      - {eval_time: 14m, alertname: AllotPromiseBroken}
      - eval_time: 15m
        alertname: AllotPromiseBroken
        exp_alerts:
          - exp_labels: {severity: warning, reason: GPUOverfull}
            exp_annotations:
              summary: A GPU is overfull, unreserved or offered twice. Run `allot check`.

  - name: a tenth of binds fail, then half
    interval: 1m
    input_series:
      - {series: 'allot_binds_total{result="succeeded"}', values: 0+9x60}
      - {series: 'allot_binds_total{result="failed"}', values: 0+1x29 38+9x30}
    alert_rule_test:
      - {eval_time: 40m, alertname: AllotBindsFailing}
      - eval_time: 55m
        alertname: AllotBindsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over a quarter of binds fail. Run `kubectl get bindrequests -A`.

  - name: a webhook refuses bad pods, then cannot be called
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_rejection_count{name="pods.allot.gpu", error_type="no_error"}', values: 0+1x40}
      - {series: 'apiserver_admission_webhook_rejection_count{name="other.example.com", error_type="calling_webhook_error"}', values: 0+1x40}
      - {series: 'apiserver_admission_webhook_rejection_count{name="pods.allot.gpu", error_type="calling_webhook_error"}', values: 0x19 1+1x20}
    alert_rule_test:
      - {eval_time: 29m, alertname: AllotWebhookUnreachable}
      - eval_time: 30m
        alertname: AllotWebhookUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API server cannot call Allot's webhooks. Run `allot doctor`.
