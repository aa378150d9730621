"""Turn Alibaba's "openb" GPU trace into a cluster dump and manifests.

    python tests/benchmarks/gpu_trace.py NODES.csv PODS.csv OUT

writes OUT/cluster.json and OUT/pods.json. The tasks keep their order of creation, and one that
shared a GPU asks for a whole one. docs/gpu-trace.md says where the data is from.
"""

import argparse
import csv
import json
from pathlib import Path

GPU = "nvidia.com/gpu"


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def amounts(row, gpus):
    basic = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}
    return basic | ({GPU: gpus} if int(gpus) else {})


def node(row):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": row["sn"], "labels": {"kubernetes.io/hostname": row["sn"]}},
        "status": {"allocatable": amounts(row, row["gpu"]) | {"pods": "110"}},
    }


def pod(row):
    wanted = amounts(row, row["num_gpu"])
    resources = {"requests": wanted, "limits": wanted}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": row["name"]},
        "spec": {"containers": [{"name": "task", "image": "task", "resources": resources}]},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("nodes", "pods", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    tasks = sorted(rows(args.pods), key=lambda row: int(row["creation_time"]))
    args.out.mkdir(parents=True, exist_ok=True)
    for name, items in (("cluster", map(node, rows(args.nodes))), ("pods", map(pod, tasks))):
        listed = {"apiVersion": "v1", "kind": "List", "items": list(items)}
        (args.out / f"{name}.json").write_text(json.dumps(listed))


if __name__ == "__main__":
    main()
