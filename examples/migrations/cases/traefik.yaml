apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: a route changes its group, and nothing else
    input:
      apiVersion: traefik.containo.us/v1alpha1
      kind: IngressRoute
      spec: &route
        routes: [{kind: Rule, match: "Host(`shop.example.com`)", services: [{name: shop, port: 80}]}]
    expected: {apiVersion: traefik.io/v1alpha1, kind: IngressRoute, spec: *route}

  - name: so does a middleware
    input: {apiVersion: traefik.containo.us/v1alpha1, kind: Middleware, spec: {stripPrefix: {prefixes: [/shop]}}}
    expected: {apiVersion: traefik.io/v1alpha1, spec: {stripPrefix: {prefixes: [/shop]}}}
