apiVersion: test.crdlift.dev/v1
kind: MigrationCases
cases:
  - name: a queue's cohort, checks and borrowing
    input:
      apiVersion: &old kueue.x-k8s.io/v1beta1
      kind: ClusterQueue
      spec: {cohort: research, admissionChecks: [budget], flavorFungibility: {whenCanPreempt: Preempt}}
    expected:
      spec:
        cohortName: research
        admissionChecksStrategy: {admissionChecks: [{name: budget}]}
        flavorFungibility: {whenCanBorrow: MayStopSearch, whenCanPreempt: MayStopSearch}

  - name: a cluster's kubeconfig
    input: {apiVersion: *old, kind: MultiKueueCluster, spec: {kubeConfig: {location: edge, locationType: Secret}}}
    expected: {spec: {clusterSource: {kubeConfig: {location: edge, locationType: Secret}}}}

  - name: a workload's priority class, and its rows of nodes
    input:
      apiVersion: *old
      kind: Workload
      spec:
        podSets: &pods [{name: main, count: 3, template: {}}]
        priority: 10
        priorityClassName: night
        priorityClassSource: scheduling.k8s.io/priorityclass
      status:
        admission:
          clusterQueue: research
          podSetAssignments:
            - name: main
              topologyAssignment:
                levels: [rack, host]
                domains: [{count: 1, values: [r1, node-a]}, {count: 2, values: [r1, node-b]}]
    expected:
      spec:
        podSets: *pods
        priority: 10
        priorityClassRef: {group: scheduling.k8s.io, kind: PriorityClass, name: night}
      status:
        admission:
          clusterQueue: research
          podSetAssignments:
            - name: main
              topologyAssignment:
                levels: [rack, host]
                slices:
                  - domainCount: 2
                    podCounts: {individual: [1, 2]}
                    valuesPerLevel: [{universal: r1}, {individual: {prefix: node-, roots: [a, b]}}]
