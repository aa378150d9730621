"""`policylang explain`."""

from __future__ import annotations

from typing import Annotated, Literal

import policylang
from policylang.cli import options
from policylang.cli.output import finish, print_json


def command(
    clusters: options.ClusterOption,
    policy: options.PolicyOption = "kubernetes",
    manifests: options.ManifestOption = None,
    namespace: options.NamespaceOption = "default",
    pods: options.PodOption = None,
    now: options.NowOption = None,
    output: Annotated[Literal["json"], options.OUTPUT] = "json",
    strict: options.StrictOption = False,
    allow_extenders: options.AllowExtendersOption = False,
) -> None:
    """Show where each pod would go."""
    loaded = policylang.load_policy(policy, allow_extenders=allow_extenders)
    workloads, cluster = options.load_inputs(
        clusters, manifests, namespace=namespace, now=now, keep_originals=allow_extenders
    )
    result = loaded.explain(workloads, cluster, pods=pods or ())
    print_json(result.to_json())
    unfit = any(each.status == "unschedulable" for each in result)
    finish(result.warnings, findings=unfit, strict=strict)
