import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from policylang.plugins.scaling import percent


@given(whole=st.integers(1, 2**46) | st.integers(1, 2**63 - 1), share=st.integers(0, 100))
def test_percent_is_exact_on_both_sides_of_each_step(whole, share):
    step = whole * share // 100
    parts = [part for part in (step - 1, step, step + 1) if 0 <= part <= whole]
    found = percent(np.array(parts), np.full(len(parts), whole), largest=whole)
    assert found.tolist() == [100 * part // whole for part in parts]
