apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {qps: {{ .Values.kubeScheduler.qps }}, burst: {{ .Values.kubeScheduler.burst }}}
leaderElection: {leaderElect: true, resourceNamespace: {{ .Values.settings.namespace }}, resourceName: allot-scheduler}
percentageOfNodesToScore: 100
# Allot fits, packs and evicts, so it must see full nodes too. Under the second name it also allocates the claim.
profiles:
{{- range list "allot" "allot-shares" }}
  - schedulerName: {{ . }}
    plugins:
      multiPoint:
        disabled: [{name: DefaultPreemption}, {name: NodeResourcesBalancedAllocation}{{ if eq . "allot-shares" }}, {name: DynamicResources}{{ end }}]
      filter:
        disabled: [{name: NodeResourcesFit}]
      score:
        disabled: [{name: NodeResourcesFit}]
{{- end }}
{{- $url := printf "https://allot.%s.svc:9444" .Values.settings.namespace }}
{{- $tls := "{caFile: /etc/allot-tls/ca.crt, certFile: /etc/allot-tls/tls.crt, keyFile: /etc/allot-tls/tls.key}" }}
# Two entries, so that a hung filter does not wait out a gang's timeout.
extenders:
  - urlPrefix: {{ $url }}
    filterVerb: filter
    prioritizeVerb: prioritize
    weight: 1  # Below that of a pod's own preferences.
    httpTimeout: 5s
    nodeCacheCapable: true
    enableHTTPS: true
    tlsConfig: {{ $tls }}
  - urlPrefix: {{ $url }}
    bindVerb: bind
    httpTimeout: 120s
    nodeCacheCapable: true
    enableHTTPS: true
    tlsConfig: {{ $tls }}
