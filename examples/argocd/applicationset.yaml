# One Application for each cluster labelled gpu=true. Each runs its own hooks, so a refusal stops only that cluster.
# Not run by the tests: the lab has no ApplicationSet controller.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: gpu
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters:
        selector:
          matchLabels:
            gpu: "true"
  syncPolicy:
    # A cluster that loses its label keeps its operator.
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: "gpu-{{ .nameNormalized }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform.git
        targetRevision: main
        path: charts/gpu-plugin-operator
        helm:
          # One name on every cluster, whatever its Application is called.
          releaseName: gpu
      destination:
        server: "{{ .server }}"
        namespace: gpu
      syncPolicy:
        automated:
          prune: true
        syncOptions:
          - CreateNamespace=true
          - ServerSideApply=true
