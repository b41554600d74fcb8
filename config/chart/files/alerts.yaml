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
