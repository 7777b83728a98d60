apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: one target becomes a list, and tls becomes validation
    input:
      apiVersion: gateway.networking.k8s.io/v1alpha2
      kind: BackendTLSPolicy
      spec:
        targetRef: &shop {group: "", kind: Service, name: shop}
        tls: &tls {hostname: shop.example.com, wellKnownCACerts: System}
    expected:
      spec:
        targetRefs: [*shop]
        validation: {hostname: shop.example.com, wellKnownCACertificates: System}

  - name: a target in another namespace
    input:
      apiVersion: gateway.networking.k8s.io/v1alpha2
      kind: BackendTLSPolicy
      spec:
        targetRef: {group: "", kind: Service, name: shop, namespace: other}
        tls: *tls
    refused: can no longer refer to another namespace
