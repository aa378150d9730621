"""Label selectors and node selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal

from attrs import frozen

Labels = Mapping[str, str]
Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")


def _int64(text: str) -> int | None:
    """Go's `strconv.ParseInt(text, 10, 64)`."""
    if len(text) < 100 and _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


@frozen(cache_hash=True)
class Requirement:
    """A condition on the value of one key."""

    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def allows(self, value: str | None) -> bool:
        """Whether the condition holds; `value` is None where the key is missing."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1:
            return False
        actual, bound = _int64(value), _int64(self.values[0])
        if actual is None or bound is None:
            return False
        return actual > bound if self.operator == "Gt" else actual < bound

    def __str__(self) -> str:
        listed = ", ".join(self.values)
        single = len(self.values) == 1
        return {
            "In": f"{self.key}={listed}" if single else f"{self.key} in ({listed})",
            "NotIn": f"{self.key}!={listed}" if single else f"{self.key} notin ({listed})",
            "Exists": self.key,
            "DoesNotExist": f"!{self.key}",
            "Gt": f"{self.key}>{listed}",
            "Lt": f"{self.key}<{listed}",
        }[self.operator]


@frozen(cache_hash=True)
class Selector:
    """Requirements that must all hold, `matchLabels` among them. An empty one matches anything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Labels) -> Selector:
        return cls(tuple(Requirement(key, "In", (labels[key],)) for key in sorted(labels)))

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:
            if not requirement.allows(labels.get(requirement.key)):
                return False
        return True

    def __and__(self, other: Selector) -> Selector:
        return Selector(tuple(dict.fromkeys(self.requirements + other.requirements)))

    def __str__(self) -> str:
        return ", ".join(map(str, self.requirements)) or "anything"


@frozen(cache_hash=True)
class NodeTerm:
    """Conditions on a node's labels and name that must all hold. An empty term matches nothing."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


@frozen(cache_hash=True)
class NodeSelector:
    """Terms of which one must hold."""

    node_selector_terms: tuple[NodeTerm, ...] = ()
