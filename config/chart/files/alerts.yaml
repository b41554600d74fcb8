groups:
  - name: allot
    rules:
      - alert: AllotDown
        expr: absent(up{job="allot"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Allot answers. Running pods are unharmed, but no new pod can share a GPU.
      - alert: AllotWebhookUnreachable
        expr: >-
          sum(rate(apiserver_admission_webhook_rejection_count{name=~".+\\.allot\\.gpu",
          error_type="calling_webhook_error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server cannot call Allot's webhooks. Run `allot doctor`.
      - alert: AllotHasNoLeader
        expr: max(allot_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Allot leads, so no pod is being placed.
      - alert: AllotCannotReadRules
        expr: max(allot_rules_unreadable) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Allot may not list queues, quotas, budgets or claims, so it places nothing. Run `allot doctor`.
      - alert: AllotPromiseBroken
        expr: allot_findings{reason=~"GPUOverfull|ReservationLost|SpreadBroken|GPUOfferedTwice"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A GPU is overfull, unreserved or offered twice. Run `allot check`.
      - alert: AllotBindsFailing
        expr: sum(rate(allot_binds_total{result="failed"}[10m])) / sum(rate(allot_binds_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of binds fail. Run `kubectl get bindrequests -A`.
      - alert: AllotWatchLate
        expr: max(allot_watch_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Allot's pod watch is over 30 s late. That is safe, but freed room is reused late.
      # After a change of leader, kube-scheduler may take five minutes to ask about a waiting pod again.
      # In a long burst it is at work on older ones.
      - alert: AllotSchedulerStalled
        expr: >-
          max(allot_scheduler_silence_seconds) > 60
          unless sum(rate(allot_binds_total{result="succeeded"}[2m])) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pods wait, and Allot's kube-scheduler does not ask where to put them. Run `allot doctor`.
      - alert: AllotPodWaitsWithinQuota
        expr: max by (queue) (allot_queue_within_quota_wait_seconds) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pod of queue {{ $labels.queue }} waits, though its quota has room for it. Run `allot why` on it.
      - alert: AllotQueueMissing
        expr: max by (queue) (allot_queue_missing_pods) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pods wait because queue {{ $labels.queue }}, or a parent of it, does not exist. Run `allot queues`.
      - alert: AllotGpuUnhealthy
        expr: max by (node, gpu) (allot_gpu_unhealthy) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.gpu "A GPU" }} on node {{ $labels.node }} is unhealthy. Run `allot gpus`.'
