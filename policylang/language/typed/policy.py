"""A policy that has passed the checker, with inheritance resolved."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

from policylang.errors import Span
from policylang.language.syntax.printing import literal
from policylang.language.typed.cases import Case
from policylang.language.typed.expressions import Expression
from policylang.language.typed.signatures import Arguments

Stage = Literal["require", "prefer"]


@frozen
class PluginCall:
    plugin: str
    arguments: Arguments = field(factory=dict, hash=False)

    @property
    def text(self) -> str:
        listed = ", ".join(
            f"{name}: {literal(self.arguments[name])}" for name in sorted(self.arguments)
        )
        return f"{self.plugin}({listed})" if listed else self.plugin


@frozen
class Formula:
    """An expression as the body of a rule."""

    expression: Expression
    """A condition; in a priority also a number, or with a scale a number, duration or time."""
    scale: Literal["lowest", "highest"] | None = None

    @property
    def text(self) -> str:
        return f"{self.scale} {self.expression.text}" if self.scale else self.expression.text


@frozen
class Rule:
    """Rules are equal when they mean the same, with `let`s written out."""

    stage: Stage
    name: str
    body: PluginCall | Formula
    weight: int
    when: Expression | None
    because: str | None
    span: Span = field(eq=False, repr=False)
    """The rule's name in its declaration."""
    final: bool = False
    on_trial: bool = False
    """A `warn` rule is a predicate, but not among those that refuse nodes."""

    @property
    def expressions(self) -> list[Expression]:
        """Its `when` and its formula, where it has them."""
        formula = self.body.expression if isinstance(self.body, Formula) else None
        return [each for each in (self.when, formula) if each is not None]

    @property
    def keyword(self) -> Literal["require", "prefer", "warn"]:
        return "warn" if self.on_trial else self.stage

    @property
    def text(self) -> str:
        """The whole rule in canonical form, on one line."""
        unnamed = isinstance(self.body, PluginCall) and self.body.plugin == self.name
        words = [self.keyword, self.body.text if unnamed else f"{self.name}: {self.body.text}"]
        if self.final:
            words.insert(0, "final")
        if self.weight != 1:
            words.append(f"weight {self.weight}")
        if self.when:
            words.append(f"when {self.when.text}")
        if self.because is not None:
            words.append(f"because {literal(self.because)}")
        return " ".join(words)


@frozen
class Let:
    name: str
    value: Expression
    span: Span = field(eq=False, repr=False)
    """The name in its declaration."""
    is_param: bool = False


@frozen
class ProofExpectation:
    kind: Literal["on", "allowed", "refused"]
    condition: Expression | None
    """That of `on`."""
    span: Span = field(eq=False, repr=False)


@frozen
class Proof:
    """What must be so for every cluster, pod and node that meet the assumptions."""

    name: str
    assumptions: tuple[Expression, ...]
    expectations: tuple[ProofExpectation, ...]
    span: Span
    """The name in its declaration."""


@frozen
class CheckedPolicy:
    name: str
    """The path or shipped name that it was loaded by."""
    predicates: tuple[Rule, ...]
    priorities: tuple[Rule, ...]
    lets: Mapping[str, Let] = field(factory=dict, hash=False)
    tests: tuple[Case, ...] = ()
    files: tuple[str, ...] = field(default=(), eq=False)
    """The absolute paths of the files that it was read from: tables too, but no shipped policy."""
    proofs: tuple[Proof, ...] = ()
    """Those of its ancestors, then its own."""
    trials: tuple[Rule, ...] = ()
    """The `warn` rules: predicates that refuse no node."""
    functions: Mapping[str, str] = field(factory=dict, hash=False)
    """The text of each one's `let`. Where they are used, they are written out."""
