apiVersion: v2
name: widgets
description: The chart of docs/walkthrough.md
version: 2.0.0
appVersion: 2.0.0
dependencies:
  - name: crdlift
    version: ">=0.1.0"
    repository: file://../../../hooks/chart
