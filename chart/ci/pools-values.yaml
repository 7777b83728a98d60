operator:
  replicas: 2
pools:
  mig: null
  training:
    nodeSelector:
      example.com/pool: training
    tolerations:
      - key: example.com/training
        operator: Exists
    settings:
      migStrategy: mixed
crdlift:
  settle: 1s
  doctor:
    clusterRights: true
