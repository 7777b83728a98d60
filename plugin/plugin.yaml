name: crdlift
version: 0.1.0
usage: upgrade a release and its CRDs, safely
description: |-
  Runs `helm upgrade` between crdlift's two phases, for a chart that knows nothing of crdlift.

    helm crdlift upgrade RELEASE CHART [flags]
    helm crdlift plan RELEASE CHART [flags]
platformCommand:
  - command: node
    args: ["${HELM_PLUGIN_DIR}/start.mjs"]
