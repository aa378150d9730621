"""Policies that kube-scheduler can run, each with a trap for `export`."""

_ZONE = '"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1'
_HOST = '"topologyKey": "kubernetes.io/hostname", "maxSkew": 2'

EXPORTABLE = {
    "reordered": """
        require NodeResourcesFit(ignored_resource_groups: ["example.com"])
        require InterPodAffinity
        require NodeUnschedulable
        require TaintToleration
        prefer NodeAffinity weight 1000000
        prefer PodTopologySpread
    """,
    "one-stage-each": """
        extends kubernetes
        drop require NodeAffinity
        drop require NodeResourcesFit
        drop require InterPodAffinity
        drop prefer TaintToleration
        drop prefer PodTopologySpread
        prefer InterPodAffinity(hard_pod_affinity_weight: 0)
        prefer NodeResourcesBalancedAllocation(resources: ["cpu", "ephemeral-storage"]) weight 4
    """,
    "names-only": """
        extends kubernetes
        require NodeAffinity(names_only: true)
        drop prefer NodeAffinity
    """,
    "arguments-differ-by-stage": f"""
        extends kubernetes
        require NodeResourcesFit(strategy: "MostAllocated", ignored_resources: ["example.com/fpga"])
        prefer NodeResourcesFit(strategy: "RequestedToCapacityRatio", shape: [[0, 0], [90, 10]])
        require PodTopologySpread(default_constraints: [
          {{{_ZONE}, "whenUnsatisfiable": "DoNotSchedule"}},
          {{{_ZONE}, "whenUnsatisfiable": "ScheduleAnyway"}},
        ])
        prefer PodTopologySpread(default_constraints: [
          {{{_HOST}, "whenUnsatisfiable": "DoNotSchedule"}},
          {{{_HOST}, "whenUnsatisfiable": "ScheduleAnyway"}},
        ])
        require NodeAffinity(added_affinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{
          nodeSelectorTerms: [
            {{matchExpressions: [{{key: "disk", operator: "NotIn", values: ["n", "1e3", "hdd"]}}]}}
          ]
        }}}})
        prefer NodeAffinity(added_affinity: {{preferredDuringSchedulingIgnoredDuringExecution: [
          {{weight: 9, preference: {{matchExpressions: [{{key: "disk", operator: "Exists"}}]}}}}
        ]}})
    """,
}
