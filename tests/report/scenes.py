"""Small clusters, and the command run on them in this process."""

import json
from pathlib import Path

from typer.testing import CliRunner

from policylang.cli.app import build_app

SHOP = Path(__file__).parents[2] / "policies/examples/shop"
SHOP_INPUTS = ("-c", SHOP / "cluster.yaml", "-f", SHOP / "app.yaml")
ZONE = "topology.kubernetes.io/zone"


def node(name, cpu="4", labels=(), **spec):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **dict(labels)}},
        "spec": spec,
        "status": {"allocatable": {"cpu": cpu, "memory": "16Gi", "pods": "5000"}},
    }


def _template(name, cpu, spec):
    container = {"name": "main", "image": "app:2", "resources": {"requests": {"cpu": cpu}}}
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **spec}}


def pod(name, cpu="1", **spec):
    template = _template(name, cpu, spec)
    template["metadata"]["name"] = name
    return {"apiVersion": "v1", "kind": "Pod", **template}


def workload(name, replicas=None, cpu="1", kind="Deployment", **spec):
    body = {"selector": {"matchLabels": {"app": name}}, "template": _template(name, cpu, spec)}
    if replicas is not None:
        body["replicas"] = replicas
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": body}


def replica(app, node_name, cpu="1", **spec):
    """A running pod of an earlier template of the Deployment `app`."""
    item = pod(f"{app}-abc-{node_name}", cpu, nodeName=node_name, **spec)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-abc"}
    item["metadata"]["labels"] = {"app": app, "pod-template-hash": "abc"}
    item["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    item["spec"]["containers"][0]["image"] = "app:1"
    return item | {
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    }


def apart(app):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def inputs(folder, cluster, manifests=None, policy=None):
    """The flags that name these objects and this policy text, saved in a folder."""
    flags = []
    for flag, name, items in (("-c", "cluster.json", cluster), ("-f", "app.json", manifests)):
        if items is not None:
            (folder / name).write_text(json.dumps({"kind": "List", "items": items}))
            flags += [flag, folder / name]
    if policy is not None:
        (folder / "case.policy").write_text(policy, encoding="utf-8")
        flags += ["-p", folder / "case.policy"]
    return flags


def run(command, *arguments, **options):
    """Errors of the library are raised."""
    words = [command, *map(str, arguments)]
    return CliRunner().invoke(build_app((command,)), words, catch_exceptions=False, **options)


def flowing(text):
    """Without the line breaks and the alignment."""
    return " ".join(text.split())
