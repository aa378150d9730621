"""The flags that commands share, and the inputs that they name."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

import typer

import policylang
from policylang.collector import collector_paused
from policylang.errors import InputError, printable
from policylang.language.literals import Spelt, read_duration


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("expected a time such as 2026-03-01T12:00:00Z") from None


def _duration(text: str) -> timedelta:
    if not (seconds := read_duration(text)) or not 0 < seconds < timedelta.max.total_seconds():
        raise typer.BadParameter("expected a duration such as 30m, 2h or 1d")
    return timedelta(seconds=seconds)


PolicyOption = Annotated[
    str,
    typer.Option("-p", "--policy", metavar="POLICY", help="A policy file, or a shipped name."),
]
_CLUSTER = typer.Option(
    "-c",
    "--cluster",
    metavar="PATH",
    help="A dump of the cluster: a file, a folder or `-`. Repeatable.",
)
ClusterOption = Annotated[list[str], _CLUSTER]
OptionalClusterOption = Annotated[list[str] | None, _CLUSTER]
ManifestOption = Annotated[
    list[str] | None,
    typer.Option(
        "-f",
        "--filename",
        metavar="PATH",
        help="Manifests: a file, a folder or `-`. Repeatable. Without it, the pods are the "
        "cluster's own unbound ones.",
    ),
]
NamespaceOption = Annotated[
    str,
    typer.Option(
        "-n", "--namespace", metavar="NAME", help="The namespace of manifests that name none."
    ),
]
PodOption = Annotated[
    list[str] | None,
    typer.Option(
        "--pod", metavar="NAME", help="Only this pod: NAME or NAMESPACE/NAME. Repeatable."
    ),
]
NowOption = Annotated[
    datetime | None,
    typer.Option(
        "--now",
        metavar="TIME",
        parser=_moment,
        help="The time, for `now` and `age`. By default the newest timestamp in the dump.",
    ),
]
MaxAgeOption = Annotated[
    timedelta | None,
    typer.Option(
        "--max-age",
        metavar="DURATION",
        parser=_duration,
        help="Exit 2 if the dump is older than this, such as 30m or 2h.",
    ),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--only",
        metavar="NAMESPACE[/WORKLOAD]",
        help="Count only the findings, and what is not judged, of these workloads. Repeatable.",
    ),
]
NoWorseOption = Annotated[
    bool,
    typer.Option(
        "--no-worse", help="With -f, count only what the cluster does not show without the release."
    ),
]
KubernetesOption = Annotated[
    str | None,
    typer.Option(
        "--kubernetes",
        metavar="RELEASE",
        help="The release whose answers to give, 1.30 to 1.37. By default the dump's.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a `param` of the policy. Repeatable."),
]
SchedulerNameOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler-name",
        metavar="NAME",
        help="The policy is this scheduler's alone: other pods get Kubernetes' own rules.",
    ),
]
AdmissionOption = Annotated[
    list[str] | None,
    typer.Option(
        "--admission",
        metavar="NAME",
        help="An optional admission plugin that the cluster has on: PodNodeSelector, "
        "PodTolerationRestriction or ExtendedResourceToleration. Repeatable.",
    ),
]
OperatorsOption = Annotated[
    str | None,
    typer.Option(
        "--operators",
        metavar="FILE",
        help="Says where further custom resources keep their pod templates and counts.",
    ),
]
StrictOption = Annotated[
    bool, typer.Option("--strict/--no-strict", help="Exit 1 if there are warnings.")
]
VerboseOption = Annotated[
    bool,
    typer.Option(
        "-v", "--verbose", help="List what went well too, and every cause of what did not."
    ),
]
AcceptOption = Annotated[
    list[str] | None,
    typer.Option(
        "--accept",
        metavar="CODE[:SUBJECT]",
        help="Take a warning, or something that is not judged, as known: it becomes a note. "
        "SUBJECT is a glob. Repeatable.",
    ),
]
AllowExtendersOption = Annotated[
    bool,
    typer.Option("--allow-extenders", help="Let the policy's `Extender` rules make requests."),
]
AutoscaleOption = Annotated[
    bool,
    typer.Option(
        "--autoscale/--no-autoscale",
        help="Follow the cluster's Karpenter or cluster-autoscaler in adding nodes.",
    ),
]
TypesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--types",
        metavar="PATH",
        help="Node objects, one for each further type that an autoscaler can add. Repeatable.",
    ),
]
NodeGroupOption = Annotated[
    list[str] | None,
    typer.Option(
        "--node-group",
        metavar="MIN:MAX:SELECTOR",
        help="A group of cluster-autoscaler that the dump does not show. Repeatable.",
    ),
]
OUTPUT = typer.Option("-o", "--output", help="The format.")
"""As in `output: Annotated[Literal["text", "json"], OUTPUT] = "text"`."""


def params(settings: Sequence[str] | None) -> dict[str, Spelt]:
    pairs = [each.partition("=") for each in settings or ()]
    for name, sign, _ in pairs:
        if not sign:
            raise InputError(f"--set takes NAME=VALUE, not `{printable(name)}`")
    return {name.strip(): Spelt(value) for name, _, value in pairs}


def load_types(paths: Sequence[str] | None) -> policylang.Cluster | None:
    return policylang.load_cluster(*paths) if paths else None


def load_inputs(
    clusters: Sequence[str],
    manifests: Sequence[str] | None,
    *,
    namespace: str = "default",
    now: datetime | None = None,
    keep_originals: bool = False,
    kubernetes: str | None = None,
    admission: Sequence[str] | None = None,
    operators: str | None = None,
    max_age: timedelta | None = None,
    node_groups: Sequence[str] | None = None,
) -> tuple[policylang.Workloads | None, policylang.Cluster]:
    """The manifests come first: they are small, so a slip in them is reported at once."""
    if [*clusters, *(manifests or ())].count("-") > 1:
        raise InputError("standard input can be read only once, but `-` is given more than once")
    workloads = (
        policylang.load_workloads(*manifests, namespace=namespace, operators=operators)
        if manifests
        else None
    )
    with collector_paused():
        cluster = policylang.load_cluster(
            *clusters,
            now=now,
            keep_originals=keep_originals,
            kubernetes=kubernetes,
            admission=admission or (),
            max_age=max_age,
            node_groups=node_groups or (),
        )
        gc.freeze()  # It lives as long as the command, so the collector need never go over it.
    return workloads, cluster
