"""Score arithmetic that several plugins share, exact to Go's integer division."""

from __future__ import annotations

import numpy as np

from policylang.cluster.arrays import Row, extremes
from policylang.plugins.protocol import MAX_SCORE

# Up to here, a hundredfold value is a whole float64, and the floor of a quotient is exact.
EXACT_IN_FLOATS = 2**46


def percent(part: Row, whole: Row | float, largest: int = 0) -> Row:
    """`100 * part // whole` for 0 <= part <= whole. `largest` bounds `whole`, if it may be huge."""
    if largest > EXACT_IN_FLOATS:
        exact: Row = part.astype(object) * MAX_SCORE // np.asarray(whole).astype(object)
        return exact.astype(np.float64)
    share: Row = part * float(MAX_SCORE)
    share /= whole
    return np.floor(share, out=share)


def of_highest(raw: Row) -> Row:
    """Scale so that the highest value gets 100. All get 0 if that is 0."""
    return percent(raw, extremes(raw)[1] or 1)
