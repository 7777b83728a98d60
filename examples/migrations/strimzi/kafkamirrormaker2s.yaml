apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: |
      required-added:spec
      required-added:spec.target
      required-added:spec.mirrors
      required-added:spec.mirrors[*].source
      cel-changed:spec.rack
      enum-changed:spec.template[*].volumes[*].emptyDir.medium
      field-retyped:spec.template[*].volumes[*].emptyDir.sizeLimit
spec:
  crd: kafkamirrormaker2s.kafka.strimzi.io
  steps:
    - refuse:
        path: spec.externalConfiguration
        message: Move these variables and volumes to spec.template first. The volumes get new mount paths there.
    - refuse:
        path: spec.connectCluster
        message: No item of spec.clusters has this alias.
      when: "!has(parent.target) && !parent.?clusters.orValue([]).exists(c, c.alias == self)"
    - refuse:
        path: spec.mirrors[*].sourceCluster
        message: No item of spec.clusters has this alias.
      when: "!has(parent.source) && !object.spec.?clusters.orValue([]).exists(c, c.alias == self)"
    - refuse:
        path: spec.mirrors[*].targetCluster
        message: Every mirror now writes to the cluster that Connect runs on. Give this one a KafkaMirrorMaker2 of its own.
      when: self != object.spec.?target.?alias.orValue(object.spec.?connectCluster.orValue(''))

    # Each alias gives way to the cluster that it stands for. Four settings of the target become required fields.
    - move:
        from: spec.connectCluster
        to: spec.target
        value: |
          parent.?clusters.orValue([]).filter(c, c.alias == self)[?0].optMap(cluster,
            cel.bind(config, cluster.?config.orValue({}),
            cel.bind(lifted, ['group.id', 'config.storage.topic', 'offset.storage.topic', 'status.storage.topic'],
            cluster.merge({
              'groupId': string(config[?lifted[0]].orValue('mirrormaker2-cluster')),
              'configStorageTopic': string(config[?lifted[1]].orValue('mirrormaker2-cluster-configs')),
              'offsetStorageTopic': string(config[?lifted[2]].orValue('mirrormaker2-cluster-offsets')),
              'statusStorageTopic': string(config[?lifted[3]].orValue('mirrormaker2-cluster-status')),
              ?'config': cluster.?config.optMap(all, all.transformMap(key, value, !(key in lifted), value))
            }))))
        onConflict: keepNew
    - move:
        from: spec.mirrors[*].sourceCluster
        to: spec.mirrors[*].source
        value: object.spec.?clusters.orValue([]).filter(c, c.alias == self)[?0]
        onConflict: keepNew
    - drop: {path: "spec.mirrors[*].targetCluster"}
    - drop: {path: spec.clusters}
    - refuse:
        path: spec.target.authentication
        message: The type oauth and its fields are gone. Configure OAuth through the type custom first.
      when: >-
        self.type == 'oauth' ||
        self.exists(key, !(key in ['type', 'certificateAndKey', 'username', 'passwordSecret', 'sasl', 'config']))
    - refuse:
        path: spec.mirrors[*].source.authentication
        message: The type oauth and its fields are gone. Configure OAuth through the type custom first.
      when: >-
        self.type == 'oauth' ||
        self.exists(key, !(key in ['type', 'certificateAndKey', 'username', 'passwordSecret', 'sasl', 'config']))

    - move: {from: "spec.mirrors[*].topicsBlacklistPattern", to: "spec.mirrors[*].topicsExcludePattern", onConflict: keepNew}
    - move: {from: "spec.mirrors[*].groupsBlacklistPattern", to: "spec.mirrors[*].groupsExcludePattern", onConflict: keepNew}
    - move:
        from: spec.mirrors[*].sourceConnector.pause
        to: spec.mirrors[*].sourceConnector.state
        value: "self ? optional.of('paused') : optional.none()"
        back: self == 'paused'
        onConflict: keepNew
    - move:
        from: spec.mirrors[*].checkpointConnector.pause
        to: spec.mirrors[*].checkpointConnector.state
        value: "self ? optional.of('paused') : optional.none()"
        back: self == 'paused'
        onConflict: keepNew
    - drop: {path: "spec.mirrors[*].heartbeatConnector"}
    - drop: {path: spec.template.deployment}
    - drop: {path: spec.tracing}
      when: self.type == 'jaeger'
    - default: {path: spec.replicas, value: 3}
