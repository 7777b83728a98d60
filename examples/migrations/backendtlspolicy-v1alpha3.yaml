# Gateway API v1.0.0 → v1.1.0: BackendTLSPolicy goes from v1alpha2 to v1alpha3, with no conversion webhook.
apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: backendtlspolicy-v1alpha3
spec:
  crd: backendtlspolicies.gateway.networking.k8s.io
  steps:
    - refuse:
        path: spec.targetRef.namespace
        message: A policy can no longer refer to another namespace. Put it in its target's, and remove this field.
    - move: { from: spec.targetRef, to: "spec.targetRefs[0]" }
    - move: { from: spec.tls, to: spec.validation }
    - move: { from: spec.validation.caCertRefs, to: spec.validation.caCertificateRefs }
    - move: { from: spec.validation.wellKnownCACerts, to: spec.validation.wellKnownCACertificates }
