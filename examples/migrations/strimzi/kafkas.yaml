apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: |
      required-added:spec
      cel-changed:spec.kafka.rack
      enum-changed:spec[*].template.pod.volumes[*].emptyDir.medium
      field-retyped:spec[*].template.pod.volumes[*].emptyDir.sizeLimit
spec:
  crd: kafkas.kafka.strimzi.io
  steps:
    # Without its ZooKeeper section, replicas and storage, such a cluster would have no nodes.
    - refuse:
        path: spec.zookeeper
        message: Migrate this cluster to KRaft and node pools first, under Strimzi 0.45. If that is done, remove this section.
      when: object.metadata.?annotations[?'strimzi.io/kraft'].orValue('') != 'enabled'
    - refuse:
        path: spec.kafka.listeners[*].authentication
        message: The type oauth is gone. Configure OAuth through the type custom first.
      when: self.type == 'oauth'
    - refuse:
        path: spec.kafka.listeners[*].authentication.secrets
        message: Mount these Secrets through spec.kafka.template first.
    - refuse:
        path: spec.kafka.authorization
        message: The types keycloak and opa are gone. Configure the authorizer through the type custom first.
      when: self.type in ['keycloak', 'opa']
    - refuse:
        path: spec.kafka.resources
        message: Set the resources in each KafkaNodePool, and remove them here.

    - move:
        from: spec.entityOperator.topicOperator.reconciliationIntervalSeconds
        to: spec.entityOperator.topicOperator.reconciliationIntervalMs
        value: self * 1000
        back: self / 1000
        onConflict: keepNew
    - move:
        from: spec.entityOperator.userOperator.reconciliationIntervalSeconds
        to: spec.entityOperator.userOperator.reconciliationIntervalMs
        value: self * 1000
        back: self / 1000
        onConflict: keepNew

    - drop: {path: spec.zookeeper}
    - drop: {path: spec.jmxTrans}
    - drop: {path: spec.kafka.replicas}
    - drop: {path: spec.kafka.storage}
    - drop: {path: spec.kafka.template.statefulset}
    - drop: {path: spec.cruiseControl.tlsSidecar}
    - drop: {path: spec.cruiseControl.template.tlsSidecarContainer}
    - drop: {path: spec.cruiseControl.brokerCapacity.cpuUtilization}
    - drop: {path: spec.cruiseControl.brokerCapacity.disk}
    - drop: {path: spec.kafkaExporter.template.service}
    - drop: {path: spec.entityOperator.tlsSidecar}
    - drop: {path: spec.entityOperator.template.tlsSidecarContainer}
    - drop: {path: spec.entityOperator.topicOperator.topicMetadataMaxAttempts}
    - drop: {path: spec.entityOperator.topicOperator.zookeeperSessionTimeoutSeconds}
    - drop: {path: spec.entityOperator.userOperator.zookeeperSessionTimeoutSeconds}
    - drop: {path: status.registeredNodeIds}
    - drop: {path: status.kafkaMetadataState}
    - drop: {path: "status.listeners[*].type"}
