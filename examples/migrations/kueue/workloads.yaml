apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1beta2
  annotations:
    crdlift.dev/open: |
      bounds-changed
      list-type-changed
      enum-changed:status.admission.podSetAssignments[*].delayedTopologyRequest
      cel-changed:spec
      required-added:spec.priorityClassRef.name
spec:
  crd: workloads.kueue.x-k8s.io
  steps:
    - move: {from: status.accumulatedPastExexcutionTimeSeconds, to: status.accumulatedPastExecutionTimeSeconds}

    # A name with no source refers to nothing.
    - move: {from: spec.priorityClassName, to: spec.priorityClassRef.name}
      when: parent.?priorityClassSource.orValue('') != ''
    - drop: {path: spec.priorityClassName}
    - move:
        from: spec.priorityClassSource
        to: spec.priorityClassRef.group
        value: optional.ofNonZeroValue(self.split('/')[0])
    - move:
        from: spec.priorityClassSource
        to: spec.priorityClassRef.kind
        value: |
          {'kueue.x-k8s.io/workloadpriorityclass': 'WorkloadPriorityClass',
           'scheduling.k8s.io/priorityclass': 'PriorityClass'}[?self]
        back: parent.group + '/' + self.lowerAscii()

    - refuse:
        path: status.admission.podSetAssignments[*].topologyAssignment.domains
        message: Each domain needs one value for each level. Evict this Workload, so that Kueue assigns it again.
      when: self.exists(d, size(d.values) != size(parent.levels))

    # Rows become one slice, with a column for each level. What a column's values start and end with is stored once.
    # The least and the greatest of them have the same prefix in common as they all do.
    - move:
        from: status.admission.podSetAssignments[*].topologyAssignment.domains
        to: status.admission.podSetAssignments[*].topologyAssignment.slices
        value: |
          size(self) == 0 ? [] : [{
            'domainCount': size(self),
            'podCounts': self.all(d, d.count == self[0].count)
              ? {'universal': self[0].count}
              : {'individual': self.map(d, d.count)},
            'valuesPerLevel': lists.range(size(parent.levels)).map(level,
              cel.bind(column, self.map(d, d.values[level]),
              cel.bind(least, column.min(),
              cel.bind(greatest, column.max(),
              least == greatest ? {'universal': least} :
              cel.bind(lengths, lists.range(column.map(v, size(v)).min() + 1),
              cel.bind(tail, lengths.filter(n,
                cel.bind(end, least.substring(size(least) - n), column.all(v, v.endsWith(end)))).max(),
              cel.bind(head, lengths.filter(n, n + tail < size(lengths) && greatest.startsWith(least.substring(0, n))).max(),
              {'individual': {
                ?'prefix': optional.ofNonZeroValue(least.substring(0, head)),
                ?'suffix': optional.ofNonZeroValue(least.substring(size(least) - tail)),
                'roots': column.map(v, v.substring(head, size(v) - tail))
              }})))))))
          }]
        back: |
          self.map(slice, lists.range(slice.domainCount).map(i, {
            'count': has(slice.podCounts.universal) ? slice.podCounts.universal : slice.podCounts.individual[i],
            'values': slice.valuesPerLevel.map(level, has(level.universal) ? level.universal :
              level.individual.?prefix.orValue('') + level.individual.roots[i] + level.individual.?suffix.orValue(''))
          })).flatten()
