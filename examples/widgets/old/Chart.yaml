apiVersion: v2
name: widgets
description: The chart of docs/walkthrough.md
version: 1.0.0
appVersion: 1.0.0
dependencies:
  - name: crdlift
    version: ">=0.1.0"
    repository: file://../../../hooks/chart
