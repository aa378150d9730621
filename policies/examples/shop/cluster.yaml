# Nine nodes in three zones and what runs on them, cut down to the fields that scheduling reads.
# A dump of your own: kubectl get nodes,pods,services,replicasets,statefulsets -A -o yaml
apiVersion: v1
kind: Node
metadata:
  name: general-a1
  labels:
    kubernetes.io/hostname: general-a1
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    node.kubernetes.io/instance-type: m6i.xlarge
    capacity-type: on-demand
    price: "0.214"
    rack: a-1
status:
  addresses: [{type: InternalIP, address: 10.0.1.11}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-a2
  labels:
    kubernetes.io/hostname: general-a2
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    node.kubernetes.io/instance-type: m6i.2xlarge
    capacity-type: on-demand
    price: "0.428"
    rack: a-2
status:
  addresses: [{type: InternalIP, address: 10.0.2.12}]
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-a3
  labels:
    kubernetes.io/hostname: spot-a3
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    node.kubernetes.io/instance-type: m6i.xlarge
    capacity-type: spot
    price: "0.081"
    rack: a-1
status:
  addresses: [{type: InternalIP, address: 10.0.1.13}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b1
  labels:
    kubernetes.io/hostname: general-b1
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    node.kubernetes.io/instance-type: m6i.xlarge
    capacity-type: on-demand
    price: "0.214"
    rack: b-1
status:
  addresses: [{type: InternalIP, address: 10.0.11.11}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b2
  labels:
    kubernetes.io/hostname: general-b2
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    node.kubernetes.io/instance-type: m6i.2xlarge
    capacity-type: on-demand
    price: "0.428"
    rack: b-2
status:
  addresses: [{type: InternalIP, address: 10.0.12.12}]
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-b3
  labels:
    kubernetes.io/hostname: spot-b3
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    node.kubernetes.io/instance-type: m6i.xlarge
    capacity-type: spot
    price: "0.094"
    rack: b-2
status:
  addresses: [{type: InternalIP, address: 10.0.12.13}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c1
  labels:
    kubernetes.io/hostname: general-c1
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    node.kubernetes.io/instance-type: m6i.2xlarge
    capacity-type: on-demand
    price: "0.428"
    rack: c-1
status:
  addresses: [{type: InternalIP, address: 10.0.21.11}]
  allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-c2
  labels:
    kubernetes.io/hostname: spot-c2
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    node.kubernetes.io/instance-type: m6i.xlarge
    capacity-type: spot
    price: "0.088"
    rack: c-2
status:
  addresses: [{type: InternalIP, address: 10.0.22.12}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-c3
  labels:
    kubernetes.io/hostname: gpu-c3
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    node.kubernetes.io/instance-type: g5.xlarge
    capacity-type: on-demand
    price: "1.123"
    rack: c-2
spec:
  taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
status:
  addresses: [{type: InternalIP, address: 10.0.22.13}]
  allocatable: {cpu: 3920m, memory: 14848Mi, pods: "58", nvidia.com/gpu: "1"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: -10
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-7db6d8ff4d-4xk2p
  namespace: kube-system
  labels: {app: coredns, pod-template-hash: 7db6d8ff4d}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns-7db6d8ff4d, controller: true}]
spec:
  nodeName: general-a1
  containers: [{name: coredns, image: "coredns:1.4", resources: {requests: {cpu: 100m, memory: 70Mi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-7db6d8ff4d-m9tzq
  namespace: kube-system
  labels: {app: coredns, pod-template-hash: 7db6d8ff4d}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns-7db6d8ff4d, controller: true}]
spec:
  nodeName: general-b1
  containers: [{name: coredns, image: "coredns:1.4", resources: {requests: {cpu: 100m, memory: 70Mi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: ingress-5c9f7b6d84-8hqwn
  namespace: edge
  labels: {app: ingress, pod-template-hash: 5c9f7b6d84}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ingress-5c9f7b6d84, controller: true}]
spec:
  nodeName: general-a1
  containers: [{name: ingress, image: "ingress:1.4", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: ingress-5c9f7b6d84-tj5rc
  namespace: edge
  labels: {app: ingress, pod-template-hash: 5c9f7b6d84}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ingress-5c9f7b6d84, controller: true}]
spec:
  nodeName: general-b1
  containers: [{name: ingress, image: "ingress:1.4", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: ingress-5c9f7b6d84-zp2vl
  namespace: edge
  labels: {app: ingress, pod-template-hash: 5c9f7b6d84}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ingress-5c9f7b6d84, controller: true}]
spec:
  nodeName: general-c1
  containers: [{name: ingress, image: "ingress:1.4", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: prometheus-0
  namespace: monitoring
  labels: {app: prometheus}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: prometheus, controller: true}]
spec:
  nodeName: general-a2
  containers: [{name: prometheus, image: "prometheus:1.4", resources: {requests: {cpu: "2", memory: 12Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-6f4b9c7d5-2lw7g
  namespace: shop
  labels: {app: search, pod-template-hash: 6f4b9c7d5}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-6f4b9c7d5, controller: true}]
spec:
  nodeName: general-b2
  containers: [{name: search, image: "search:1.4", resources: {requests: {cpu: "2", memory: 8Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-6f4b9c7d5-kx4fd
  namespace: shop
  labels: {app: search, pod-template-hash: 6f4b9c7d5}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-6f4b9c7d5, controller: true}]
spec:
  nodeName: general-c1
  containers: [{name: search, image: "search:1.4", resources: {requests: {cpu: "2", memory: 8Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: recommender-84d5f6c9b7-q6vbn
  namespace: shop
  labels: {app: recommender, pod-template-hash: 84d5f6c9b7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: recommender-84d5f6c9b7, controller: true}]
spec:
  nodeName: gpu-c3
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers: [{name: recommender, image: "recommender:1.4", resources: {requests: {cpu: "3", memory: 10Gi, nvidia.com/gpu: "1"}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: reindex-7wd2k
  namespace: batch
  labels: {app: reindex}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: reindex, controller: true}]
spec:
  nodeName: spot-a3
  priorityClassName: batch
  priority: -10
  containers: [{name: reindex, image: "reindex:1.4", resources: {requests: {cpu: 1500m, memory: 3Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: reindex-h5n8x
  namespace: batch
  labels: {app: reindex}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: reindex, controller: true}]
spec:
  nodeName: general-b2
  priorityClassName: batch
  priority: -10
  containers: [{name: reindex, image: "reindex:1.4", resources: {requests: {cpu: 1500m, memory: 3Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
