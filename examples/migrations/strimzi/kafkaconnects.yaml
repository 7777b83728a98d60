apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: |
      required-added:spec
      cel-changed:spec.rack
      enum-changed:spec.template[*].volumes[*].emptyDir.medium
      field-retyped:spec.template[*].volumes[*].emptyDir.sizeLimit
spec:
  crd: kafkaconnects.kafka.strimzi.io
  steps:
    - refuse:
        path: spec.authentication
        message: The type oauth is gone. Configure OAuth through the type custom first.
      when: self.type == 'oauth'
    - refuse:
        path: spec.externalConfiguration
        message: Move these variables and volumes to spec.template first. The volumes get new mount paths there.
    - move: {from: spec.build.output.additionalKanikoOptions, to: spec.build.output.additionalBuildOptions, onConflict: keepNew}
    - drop: {path: spec.template.deployment}
    - drop: {path: spec.tracing}
      when: self.type == 'jaeger'
    - default: {path: spec.replicas, value: 3}

    # Four settings become required fields. Their defaults are what the old operator used.
    - refuse: {path: 'spec.config["group.id"]', message: Put this value in quotes.}
      when: type(self) != string
    - move: {from: 'spec.config["group.id"]', to: spec.groupId, onConflict: keepNew}
    - default: {path: spec.groupId, value: connect-cluster}
    - refuse: {path: 'spec.config["config.storage.topic"]', message: Put this value in quotes.}
      when: type(self) != string
    - move: {from: 'spec.config["config.storage.topic"]', to: spec.configStorageTopic, onConflict: keepNew}
    - default: {path: spec.configStorageTopic, value: connect-cluster-configs}
    - refuse: {path: 'spec.config["offset.storage.topic"]', message: Put this value in quotes.}
      when: type(self) != string
    - move: {from: 'spec.config["offset.storage.topic"]', to: spec.offsetStorageTopic, onConflict: keepNew}
    - default: {path: spec.offsetStorageTopic, value: connect-cluster-offsets}
    - refuse: {path: 'spec.config["status.storage.topic"]', message: Put this value in quotes.}
      when: type(self) != string
    - move: {from: 'spec.config["status.storage.topic"]', to: spec.statusStorageTopic, onConflict: keepNew}
    - default: {path: spec.statusStorageTopic, value: connect-cluster-status}
