"""The product against every recorded answer of the real kube-scheduler."""

import pytest

import policylang
from tests.conformance import recordings


def policy_for(config):
    if config is None:
        return policylang.load_policy("kubernetes")
    return policylang.compile_policy(policylang.import_config(config).text)


@pytest.mark.parametrize("path", recordings.paths(), ids=recordings.name_of)
def test_explain_gives_the_recorded_answers(path):
    case = recordings.read(path)
    cluster = policylang.load_cluster(case["cluster"])
    workloads = policylang.load_workloads(*(probe["pod"] for probe in case["probes"]))
    decisions = policy_for(case["config"]).explain(workloads, cluster)
    assert recordings.faults(case, [decision.to_json() for decision in decisions]) == []
