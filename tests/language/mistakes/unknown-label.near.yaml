apiVersion: v1
kind: NodeList
items:
- {metadata: {name: a, labels: {disk: ssd}}, status: {allocatable: {cpu: 4}}}
- {metadata: {name: b, labels: {disk: hdd}}, status: {allocatable: {cpu: 4}}}
