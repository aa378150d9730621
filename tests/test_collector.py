import gc

import pytest

import policylang
from policylang.collector import OBJECTS_BETWEEN_COLLECTIONS, collecting_seldom
from tests.benchmarks.production_scene import Production


@pytest.fixture(autouse=True)
def restored():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize(
    ("own", "during"), [(500, OBJECTS_BETWEEN_COLLECTIONS), (0, 0), (10**6, 10**6)]
)
def test_a_question_collects_seldom_and_leaves_the_callers_settings(own, during):
    scene, seen = Production(6), set()
    cluster = policylang.load_cluster(scene.cluster)
    gc.set_threshold(own, 7, 8)
    before = gc.get_threshold()
    policylang.load_policy().place(
        policylang.load_workloads(scene.release()),
        cluster,
        progress=lambda *_: seen.add(gc.get_threshold()[0]),
    )
    assert seen == {during}
    assert gc.get_threshold() == before
    with pytest.raises(policylang.InputError):
        policylang.load_policy().drain(["no-such-node"], cluster)
    assert gc.get_threshold() == before


def test_calls_that_overlap_in_threads_leave_the_callers_settings():
    gc.set_threshold(500)
    first, second = collecting_seldom(), collecting_seldom()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold()[0] == 500
