# A Job that fails while an upgrade has been unfinished for an hour, or objects can't be read. Alert on failed Jobs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crdlift-status
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdlift-status
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdlift-read-only }
subjects:
  - { kind: ServiceAccount, name: crdlift-status, namespace: default }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: crdlift-status
  namespace: default
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      # A failed Job that stayed would keep the alert firing after the upgrade has finished.
      ttlSecondsAfterFinished: 1200
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: crdlift-status
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: status
              # Built from crdlift's Dockerfile.
              image: registry.example.com/crdlift:0.1.0
              args:
                - status
                - --grace=1h
                - --fail-on=upgrade-unfinished
                - --fail-on=version-unreadable
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
