# In place of an operator: a pod that does nothing, and is replaced with each version of the chart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
      app.kubernetes.io/name: widgets
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/name: widgets
        app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
    spec:
      containers:
        - name: operator
          image: registry.k8s.io/pause:3.10
