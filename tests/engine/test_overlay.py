"""An overlay acts as a copy of its dict does."""

import random

import pytest

from policylang.engine.simulation.overlay import Overlay


def change_alike(maps, rng):
    for _ in range(12):
        key, value, deletes = rng.choice("abcdefgh"), rng.random(), rng.random() < 0.4
        if deletes:
            assert len({each.pop(key, None) for each in maps}) == 1
        else:
            for each in maps:
                each[key] = value
        assert len({(len(each), key in each, *each.items()) for each in maps}) == 1


@pytest.mark.parametrize("seed", range(30))
def test_overlays_read_as_copies_and_change_their_base_only_when_merged(seed):
    rng, base = random.Random(seed), dict.fromkeys("abcde", 0)
    outer, expected = Overlay(base), base.copy()
    change_alike([outer, expected], rng)
    change_alike([Overlay(outer), expected.copy()], rng)
    inner = Overlay(outer)
    change_alike([inner, expected], rng)
    assert inner.merged() is outer
    assert [*base.items()] == [(key, 0) for key in "abcde"]
    assert outer.merged() is base
    assert [*base.items()] == [*expected.items()]
