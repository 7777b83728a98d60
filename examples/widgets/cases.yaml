apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: a host becomes a hostname
    input: {apiVersion: example.com/v1alpha1, kind: Widget, spec: {host: shop.example.com, size: 3}}
    expected: {spec: {hostname: shop.example.com, size: 3}}
  - name: a widget that is too big
    input: {apiVersion: example.com/v1alpha1, kind: Widget, spec: {size: 500}}
    refused: maximum
