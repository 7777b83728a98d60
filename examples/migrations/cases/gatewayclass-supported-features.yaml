apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: each feature becomes an object
    input:
      apiVersion: gateway.networking.k8s.io/v1
      kind: GatewayClass
      spec: {controllerName: example.com/edge}
      status: {conditions: [], supportedFeatures: [Gateway, HTTPRoute]}
    expected:
      spec: {controllerName: example.com/edge}
      status: {conditions: [], supportedFeatures: [{name: Gateway}, {name: HTTPRoute}]}
