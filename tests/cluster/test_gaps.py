import pytest

from policylang.cluster.catalog import Catalog
from policylang.cluster.gaps import fold, gaps, notice
from policylang.cluster.loading import load
from policylang.errors import Notice
from tests.cluster.samples import named, pod, with_pod_term, with_spec

MOUNTING = with_spec("volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]")
EPHEMERAL = with_spec("volumes: [{name: a, ephemeral: {volumeClaimTemplate: {}}}]")
BY_TEAM = with_pod_term("topologyKey: a, namespaceSelector: {matchLabels: {team: a}}")
STORED = pod()
STORED["metadata"]["creationTimestamp"] = "2025-01-01T00:00:00Z"


def claim(**spec):
    return named("PersistentVolumeClaim", "data", spec=spec)


def none_of(kind):
    return {"kind": f"{kind}List", "items": []}


def messages(*items):
    found = load(items, manifests=False)
    return [each.message for each in gaps(found.pods[0], Catalog(found.objects, found.kinds))]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([pod(resourceClaims=[{"name": "gpu"}])], "resource claims are not modelled"),
        ([pod(schedulerName="volcano")], "scheduler `volcano`"),
        ([{**pod(), "status": {"nominatedNodeName": "n1"}}], "nominated to n1"),
        ([pod(tolerations=[{"key": "a", "operator": "Gt", "value": "1"}])], "newer than"),
        ([pod(workloadRef={"name": "gang"})], "newer than"),
        ([MOUNTING], "`kubectl get pvc -A -o json`"),
        ([MOUNTING, claim(volumeName="v")], "`kubectl get pv -o json`"),
        ([MOUNTING, claim()], "`kubectl get storageclasses -o json`"),
        ([EPHEMERAL], "`kubectl get storageclasses -o json`"),
        ([BY_TEAM], "`kubectl get namespaces -o json`"),
        ([STORED], "`kubectl get services -A -o json`"),
    ],
)
def test_gaps(items, expected):
    (message,) = messages(*items)
    assert expected in message


@pytest.mark.parametrize(
    "items",
    [
        [pod(schedulerName="default-scheduler")],
        [MOUNTING, none_of("PersistentVolumeClaim")],
        [MOUNTING, claim(volumeName="v"), none_of("PersistentVolume")],
        [MOUNTING, claim(), none_of("StorageClass")],
        [EPHEMERAL, none_of("StorageClass")],
        [BY_TEAM, none_of("Namespace")],
        [with_pod_term("topologyKey: a, namespaceSelector: {}")],
        [STORED, none_of("Service")],
    ],
)
def test_no_false_alarms(items):
    assert messages(*items) == []


def test_folding_counts_subjects_also_when_done_twice():
    first, second, third = (notice("x", f"pod {name}", "too big") for name in "abc")
    other = Notice("y", "no subject")
    assert fold([*fold([first, first, second]), other, third, other]) == (
        Notice("x", "pod a and 2 more: too big"),
        other,
    )
