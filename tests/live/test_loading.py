"""The loader's tables, admission and replicas, held against kubectl and the real control plane."""

import json
import subprocess

import pytest
from attrs import evolve

from policylang.cluster.admission import Admission
from policylang.cluster.catalog import Catalog
from policylang.cluster.loading import load
from policylang.cluster.replicas import Replicas, missing_claims
from tests.cluster import samples
from tests.live import objects
from tests.live.control_plane import until

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def submit(module_plane, kube_bin):
    """What the API server would store for some text, or None if it or kubectl refuses."""
    objects.create_all(module_plane, samples.SETTING)
    command = [
        kube_bin / "kubectl",
        f"--kubeconfig={module_plane.kubeconfig}",
        f"--cache-dir={module_plane.folder}/kubectl",
        *("create", "--dry-run=server", "--validate=false", "-o", "json", "-f", "-"),
    ]

    def run(text):
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else None

    until(lambda: (run(json.dumps(samples.pod())) or {}).get("spec", {}).get("priority"), "classes")
    return run


def traits(pod):
    spec = pod.spec
    return (
        spec.footprint,
        spec.affinity,
        spec.topology_spread_constraints,
        set(spec.node_selector.requirements),
        set(spec.tolerations),
        spec.priority,
        spec.preemption_policy,
        spec.claims,
    )


@pytest.mark.parametrize("manifest", samples.ACCEPTED)
def test_admission_gives_what_the_api_server_stores(submit, manifest):
    stored = submit(json.dumps(manifest))
    assert stored is not None
    catalog = Catalog(load(samples.SETTING, manifests=False).objects)
    admitted = Admission(catalog).admit(load([manifest], manifests=True).pods[0])
    assert traits(admitted) == traits(load([stored], manifests=False).pods[0])


@pytest.mark.parametrize(("manifest", "cause"), samples.REFUSED)
def test_what_is_refused_here_is_refused_there(submit, manifest, cause):
    assert submit(json.dumps(manifest)) is None


@pytest.mark.parametrize(("text", "expected"), samples.YAML_READINGS)
def test_kubectl_reads_yaml_as_the_table_says(submit, text, expected):
    stored = submit(samples.annotated(text))["metadata"]["annotations"]
    del stored["kubernetes.io/limit-ranger"]
    assert stored == expected


@pytest.mark.parametrize("word", samples.NOT_TEXT_IN_YAML)
def test_kubectl_takes_these_words_for_other_than_text(submit, word):
    text = samples.annotated("{}").replace("spec: {", f"spec: {{nodeSelector: {{a: {word} }}, ")
    assert submit(text) is None


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_replicas_are_those_that_the_controllers_make(plane, kind):
    spec = {
        "StatefulSet": {
            "ordinals": {"start": 3},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": samples.CLAIM_SPEC}],
        },
        "Job": {"completionMode": "Indexed", "completions": 1, "parallelism": 5},
    }.get(kind, {})
    manifest = samples.workload(kind, pod_spec={"hostNetwork": True}, **spec)
    objects.create(plane, samples.node())
    path = f"/apis/{manifest['apiVersion']}/namespaces/default/{kind.lower()}s"
    with plane.controller_manager(["deployment", "replicaset", "statefulset", "daemonset", "job"]):
        plane.call("POST", path, manifest)
        until(lambda: objects.pods(plane), "the pod")
    cluster = load(objects.dump(plane), manifests=False)

    replicas = Replicas(load([manifest], manifests=True).objects[0], Catalog())
    ours = replicas.pod_on("n1") if kind == "DaemonSet" else replicas.pod(0)
    ours = Admission(Catalog(kinds=["PriorityClass"])).admit(ours)
    (real,) = cluster.pods
    assert traits(ours) == traits(real)
    assert ours.labels.keys() == real.labels.keys()
    assert (ours.owner.kind, ours.owner.api_version) == (real.owner.kind, real.owner.api_version)
    claims = [evolve(each, uid="") for each in cluster.objects if each.name in real.spec.claims]
    assert missing_claims(ours, Catalog()) == claims
