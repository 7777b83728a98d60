# Gateway API v1.1.0 → v1.2.1: each of a GatewayClass's supported features goes from "HTTPRoute" to {name: HTTPRoute}.
apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: gatewayclass-supported-features
spec:
  crd: gatewayclasses.gateway.networking.k8s.io
  steps:
    - move: { from: "status.supportedFeatures[*]", to: "status.supportedFeatures[*].name" }
