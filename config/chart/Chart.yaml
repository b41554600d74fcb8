apiVersion: v2
name: allot
description: Shares GPUs between Kubernetes pods
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
