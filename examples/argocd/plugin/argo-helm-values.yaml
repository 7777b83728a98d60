# The same sidecar, as values for the argo-cd chart of argoproj/argo-helm.
configs:
  cmp:
    create: true
    plugins:
      crdlift:
        generate:
          command: [crdlift, argocd-generate]
repoServer:
  extraContainers:
    - name: crdlift
      # Replace it: docs/deploying/argo-cd.md says where crdlift's image is.
      image: registry.example.com/crdlift:0.1.0
      command: [/var/run/argocd/argocd-cmp-server]
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
      volumeMounts:
        - { name: var-files, mountPath: /var/run/argocd }
        - { name: plugins, mountPath: /home/argocd/cmp-server/plugins }
        - { name: crdlift-plugin, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: crdlift.yaml }
        - { name: crdlift-tmp, mountPath: /tmp }
  volumes:
    - { name: crdlift-plugin, configMap: { name: argocd-cmp-cm } }
    - { name: crdlift-tmp, emptyDir: {} }
