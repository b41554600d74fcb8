apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDomain: cluster.local
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false

# These save the emulated processor's time, and the tests'. Nothing is evicted or collected for lack of room.
tlsCertFile: serving.crt
tlsPrivateKeyFile: serving.key
evictionHard: {}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
volumeStatsAggPeriod: -1s
nodeStatusUpdateFrequency: 2s
nodeStatusReportFrequency: 5m
featureGates: {KubeletCrashLoopBackOffMax: true, DRAConsumableCapacity: true, DRAExtendedResource: true}
crashLoopBackOff: {maxContainerRestartPeriod: 5s}
