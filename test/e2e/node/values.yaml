# All that the tests add to the README's `helm install`. Emulation makes these programs some thirty times slower.
replicas: 1
kubeScheduler:
  replicas: 1
settings:
  lease: {duration: 60s}
  reservation: {timeout: 240s}
