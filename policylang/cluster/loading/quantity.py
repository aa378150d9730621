"""Kubernetes' quantities: `500m`, `1.5Gi`, `1e3`."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from functools import lru_cache

_LARGEST = 2**63 - 1
_LONGEST = 100
# With no more digits than _LONGEST, a wider exponent gives the same once capped or rounded.
_WIDEST_EXPONENT = 2 * _LONGEST
_QUANTITY = re.compile(
    r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,18}))?"
)
_UNITS: dict[str | None, Fraction] = {
    None: Fraction(1),
    **{unit: Fraction(1, 1000**power) for power, unit in enumerate("mun", 1)},
    **{unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}
_MISSPELT_UNIT = re.compile(r"([0-9.]+) ?([kmgtpe])(i?)b?", re.IGNORECASE | re.ASCII)


def parse_quantity(text: str) -> Fraction:
    """The exact value, capped at what 64 bits hold. Raises ValueError for anything else."""
    text = text.strip(" ")
    found = _QUANTITY.fullmatch(text) if 0 < len(text) <= _LONGEST else None
    if found is None:
        raise ValueError(f"`{text[:_LONGEST]}` is not a quantity; {_advice(text[:_LONGEST])}")
    sign, whole, decimals, unit, exponent = found.groups()
    decimals = decimals or ""
    power = max(-_WIDEST_EXPONENT, min(int(exponent or 0), _WIDEST_EXPONENT)) - len(decimals)
    value = min(
        int(whole + decimals or 0) * _UNITS[unit] * Fraction(10) ** power, Fraction(_LARGEST)
    )
    return -value if sign == "-" else value


@lru_cache(maxsize=4096)
def thousandths(text: str) -> int:
    """An amount of a resource, rounded up as the API server stores it."""
    value = parse_quantity(text)
    if value < 0:
        raise ValueError(f"`{text}` is negative")
    return math.ceil(value * 1000)


def _advice(text: str) -> str:
    found = _MISSPELT_UNIT.fullmatch(text)
    if found is None or found[0].endswith(" m"):
        return "write a number with an optional unit, such as `500m`, `2` or `1.5Gi`"
    number, unit, binary = found[1], found[2].upper(), found[3]
    decimal = "" if binary else f" or `{number}{unit.replace('K', 'k')}`"
    return f"did you mean `{number}{unit}i`{decimal}?"
