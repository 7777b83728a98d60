apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: a cluster on ZooKeeper
    input:
      apiVersion: &old kafka.strimzi.io/v1beta2
      kind: Kafka
      spec:
        kafka: {listeners: [&listener {name: tls, port: 9093, type: internal, tls: true}]}
        zookeeper: {replicas: 3, storage: {type: ephemeral}}
    refused: Migrate this cluster to KRaft

  - name: what a cluster on KRaft has left over goes, and seconds become milliseconds
    input:
      apiVersion: *old
      kind: Kafka
      metadata: {annotations: {strimzi.io/kraft: enabled}}
      spec:
        kafka: {replicas: 3, listeners: [*listener]}
        zookeeper: {replicas: 3, storage: {type: ephemeral}}
        entityOperator: {topicOperator: {reconciliationIntervalSeconds: 90}}
    expected:
      spec:
        kafka: {listeners: [*listener]}
        entityOperator: {topicOperator: {reconciliationIntervalMs: 90000}}

  - name: a listener with OAuth
    input:
      apiVersion: *old
      kind: Kafka
      spec:
        kafka: {listeners: [{name: tls, port: 9093, type: internal, tls: true, authentication: {type: oauth}}]}
    refused: The type oauth is gone

  - name: Connect keeps its group and its topics
    input:
      apiVersion: *old
      kind: KafkaConnect
      spec:
        bootstrapServers: shop:9092
        config: {group.id: orders, offset.storage.topic: orders-offsets, offset.flush.interval.ms: 500}
        tracing: {type: jaeger}
    expected:
      spec:
        bootstrapServers: shop:9092
        replicas: 3
        groupId: orders
        offsetStorageTopic: orders-offsets
        configStorageTopic: connect-cluster-configs
        statusStorageTopic: connect-cluster-status
        config: {offset.flush.interval.ms: 500}

  - name: a paused connector
    input: {apiVersion: *old, kind: KafkaConnector, spec: {pause: true}}
    expected: {spec: {state: paused}}

  - name: a connector's state counts for more than its pause
    input: {apiVersion: *old, kind: KafkaConnector, spec: {pause: true, state: stopped}}
    expected: {spec: {state: stopped}}

  - name: an ACL's operation becomes a list, unless it has one
    input:
      apiVersion: *old
      kind: KafkaUser
      spec:
        authorization:
          type: simple
          acls:
            - {resource: {type: cluster}, operation: Describe}
            - {resource: {type: cluster}, operation: All, operations: [Read, Write]}
            - {resource: {type: cluster}, operation: Alter, operations: []}
    expected:
      spec:
        authorization:
          type: simple
          acls:
            - {resource: {type: cluster}, operations: [Describe]}
            - {resource: {type: cluster}, operations: [Read, Write]}
            - {resource: {type: cluster}, operations: [Alter]}

  - name: a bridge with the built-in metrics
    input: {apiVersion: *old, kind: KafkaBridge, spec: {bootstrapServers: "shop:9092", enableMetrics: true}}
    refused: takes the metrics rules from a ConfigMap

  - name: MirrorMaker 2's aliases become clusters
    input:
      apiVersion: *old
      kind: KafkaMirrorMaker2
      spec:
        connectCluster: west
        clusters:
          - {alias: east, bootstrapServers: "east:9092"}
          - {alias: west, bootstrapServers: "west:9092", config: {group.id: copies, acks: all}}
        mirrors:
          - {sourceCluster: east, targetCluster: west, topicsBlacklistPattern: tmp.*, sourceConnector: {pause: true}}
    expected:
      spec:
        replicas: 3
        target:
          alias: west
          bootstrapServers: west:9092
          groupId: copies
          configStorageTopic: mirrormaker2-cluster-configs
          offsetStorageTopic: mirrormaker2-cluster-offsets
          statusStorageTopic: mirrormaker2-cluster-status
          config: {acks: all}
        mirrors:
          - source: {alias: east, bootstrapServers: "east:9092"}
            topicsExcludePattern: tmp.*
            sourceConnector: {state: paused}

  - name: a mirror that writes to another cluster than Connect's
    input:
      apiVersion: *old
      kind: KafkaMirrorMaker2
      spec:
        connectCluster: west
        clusters: [{alias: east, bootstrapServers: "east:9092"}, {alias: west, bootstrapServers: "west:9092"}]
        mirrors: [{sourceCluster: west, targetCluster: east}]
    refused: a KafkaMirrorMaker2 of its own
