import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policylang.cluster.loading.quantity import parse_quantity, thousandths


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (".5", 500),
        ("5.", 5000),
        ("+1", 1000),
        ("1e3", 10**6),
        ("1E-2", 10),
        ("1E", 10**21),
        ("1.5Gi", 3 * 2**29 * 1000),
        ("1288490188800m", 1288490188800),
        ("0.0001", 1),
        ("1001u", 2),
        ("1n", 1),
        ("1e-999999999", 1),
        ("0e999999999", 0),
        ("1e999999999", (2**63 - 1) * 1000),
    ],
)
def test_spellings(text, expected):
    assert thousandths(text) == expected


@pytest.mark.parametrize(
    "text", ["", "1K", "1gi", "1e", "1e3k", "0x1", "1_0", "1\n", "\u0663", "nan"]
)
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


@given(st.decimals(0, 10**6, places=5), st.sampled_from([("", 1), ("k", 1000), ("Mi", 2**20)]))
def test_amounts_round_up_exactly(number, unit):
    assert thousandths(f"{number:f}{unit[0]}") == math.ceil(Fraction(number) * unit[1] * 1000)
