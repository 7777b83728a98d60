# Two teams' Widgets, written for the old chart.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-b}
---
apiVersion: example.com/v1alpha1
kind: Widget
metadata: {name: small, namespace: team-a}
spec: {host: small.example.com, size: 10}
---
apiVersion: example.com/v1alpha1
kind: Widget
metadata: {name: big, namespace: team-a}
spec: {host: big.example.com, size: 500}
---
apiVersion: example.com/v1alpha1
kind: Widget
metadata: {name: huge, namespace: team-b}
spec: {host: huge.example.com, size: 900}
