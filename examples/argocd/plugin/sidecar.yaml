# A strategic merge patch for Argo CD's own manifests. kustomization.yaml applies it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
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
            - { name: crdlift-plugin, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: plugin.yaml }
            - { name: crdlift-tmp, mountPath: /tmp }
      volumes:
        - { name: crdlift-plugin, configMap: { name: crdlift-plugin } }
        - { name: crdlift-tmp, emptyDir: {} }
