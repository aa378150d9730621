"""From a policy's table to plain rules, in which each scope has become a part of `when`.

A rule that an overlay replaces, or one of whose params it sets, becomes several rules, of which
at most one applies to a pod. So nothing after the checker needs to know of overlays.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from policylang.language.check import finality
from policylang.language.check.inheritance import Entry, Key, Table
from policylang.language.check.overlays import (
    Decider,
    Overlays,
    Settings,
    Stack,
    Variant,
    values_of,
)
from policylang.language.check.params import refuse_unmet
from policylang.language.check.scope import Scope, name_of
from policylang.language.files import is_shipped, place_of
from policylang.language.findings import Mistake, mistake
from policylang.language.syntax.printing import one_line
from policylang.language.syntax.tree import STAGES
from policylang.language.typed.conditions import all_of, any_of, are_disjoint, none_of, texts_of
from policylang.language.typed.expressions import Expression
from policylang.language.typed.policy import CheckedPolicy, Drop, Let, Proof, Rule


class _Instance(NamedTuple):
    """A statement, with the values that its params have for some pods."""

    checked: Any
    entry: Entry
    settings: Settings
    variants: Sequence[Variant]


def as_declared(policy: CheckedPolicy, table: Table) -> CheckedPolicy:
    """The policy with the table's rules and names, as they are without overlays."""
    rules = [entry.rule for entry in table.rules.values() if entry.rule]
    tests = (it.checked for it in table.tests if it.checked and not is_shipped(it.scope.author))
    return evolve(policy, all_tests=tuple(tests), **_names(table)).with_rules(rules)


class Lowering:
    """Turns overlays into plain rules, and reports what is wrong with the combination."""

    def __init__(
        self,
        table: Table,
        fixed: Settings,
        report: Scope,
        entries: Mapping[Key, Entry] | None = None,
        decide: Decider | None = None,
    ) -> None:
        self._table, self._report = table, report
        entries = table.rules if entries is None else entries
        self._overlays = Overlays(table, entries, fixed, decide, report)
        self._names = Counter[Key]()

    @property
    def values(self) -> dict[str, Expression]:
        """The params' values for a pod that is in no overlay's scope."""
        settings = self._overlays.settings()
        return values_of(
            {symbol: layer.entry for symbol, layer in settings if not layer.conditions}
        )

    def applied(self, policy: CheckedPolicy) -> CheckedPolicy:
        rules, proofs, drops = list[Rule](), list[Proof](), list[Drop]()
        for key, stack in self._overlays.things():
            if rule := self._untouched(stack):
                rules.append(rule)
                continue
            instances = list(self._instances(stack))
            if key[0] in STAGES:
                rules += filter(None, (self._rule(each, stack) for each in instances))
                dropped = (each for each in stack.layers if each.entry.dropped)
                drops += (
                    Drop(*key, each.entry.origin, each.entry.span, each.conditions)
                    for each in dropped
                )
            elif key[0] == "prove" and instances:
                proofs.append(self._proof(instances))
            elif key[0] == "where":
                for each in instances:
                    with self._report.recovering():
                        refuse_unmet(each.checked, key[1], each.settings)
        lets = {**policy.lets, **self._scoped_values()}
        return evolve(policy, proofs=tuple(proofs), lets=lets, drops=tuple(drops)).with_rules(rules)

    def _untouched(self, stack: Stack) -> Rule | None:
        """Most rules have no overlay and no param, and so stay as they were declared."""
        layer, *others = stack.layers
        if others or layer.conditions or not (rule := layer.entry.constant_rule):
            return None
        name = self._name(rule, [layer.entry.author])
        return rule if name == rule.name else evolve(rule, name=name)

    def _instances(self, stack: Stack) -> Iterator[_Instance]:
        groups: defaultdict[tuple[Entry, tuple[Any, ...]], list[Variant]] = defaultdict(list)
        for position, layer in enumerate(stack.layers):
            if layer.entry.definitions:
                for variant, settings in self._overlays.variants(stack, position):
                    groups[layer.entry, tuple(settings.items())].append(variant)
        for (entry, pairs), variants in groups.items():
            settings = dict(pairs)
            finality.guard_params(entry, settings, self._table, self._report)
            with self._report.recovering():
                yield _Instance(self._checked(entry, settings), entry, settings, variants)

    def _checked(self, entry: Entry, settings: Settings) -> Any:
        values = values_of(settings)
        checked: list[Any] = [each.under(values, self._report) for each in entry.definitions]
        if None in checked:
            raise Mistake
        first, *others = checked
        for other in others:
            if evolve(other, final=first.final) != first:
                message = (
                    f"the parents differ on `{first.name}` for some pods, since its params are "
                    f"not the same in {place_of(first.span)} and {place_of(other.span)}"
                )
                raise mistake(entry.span, "extends-conflict", message, "rename one of the rules")
        return first

    def _scope(self, instance: _Instance, own: Sequence[Expression]) -> list[Expression] | None:
        """The conditions that pick an instance's pods, beyond its `own`; None if it has no pods."""
        alternatives = []
        for variant in instance.variants:
            if are_disjoint(texts_of(variant.conditions), texts_of(own)):
                continue
            exceptions = variant.exceptions(texts_of([*variant.conditions, *own]))
            rests = [[it for it in each if it not in variant.conditions] for each in exceptions]
            parts = [*variant.conditions, *([none_of(map(all_of, rests))] if rests else [])]
            if not parts:
                return []
            self._report.spend(sum(part.size for part in parts), instance.entry.span)
            alternatives.append(parts)
        if len(alternatives) > 1:
            return [any_of(map(all_of, alternatives))]
        return alternatives[0] if alternatives else None

    def _rule(self, instance: _Instance, stack: Stack) -> Rule | None:
        rule: Rule = instance.checked
        own = [rule.when] if rule.when else []
        if (scope := self._scope(instance, own)) is None:
            return None
        first, *values = instance.variants[0].layers
        splitting = [each for each in values if not set(each.conditions) <= set(first.conditions)]
        authors = [each.entry.author for each in (first, *splitting)]
        return evolve(
            rule,
            name=self._name(rule, authors),
            when=all_of([*scope, *own]) if scope else rule.when,
            origin=instance.entry.origin,
            authors=instance.entry.authors.union(
                stack.layers[0].entry.authors if not stack.layers[0].conditions else (),
                (each.author for each in instance.settings.values()),
            ),
            settings=tuple(each.span for each in instance.settings.values()),
            scope=tuple(scope),
        )

    def _name(self, rule: Rule, authors: Sequence[str]) -> str:
        scoped = self._table.scoped_files
        qualifier = ".".join(scoped[each] for each in dict.fromkeys(authors) if each in scoped)
        name = f"{qualifier}.{rule.name}" if qualifier else rule.name
        self._names[rule.keyword, name] += 1
        count = self._names[rule.keyword, name]
        return name if count == 1 else f"{qualifier}#{count}.{rule.name}"

    def _proof(self, instances: Sequence[_Instance]) -> Proof:
        cases = []
        for instance in instances:
            proof: Proof = instance.checked
            if (
                scope := self._scope(instance, proof.assumptions if instances[1:] else [])
            ) is not None:
                cases.append(evolve(proof, assumptions=(*scope, *proof.assumptions)))
        first, *others = cases or [instances[0].checked]
        return evolve(first, variants=tuple(others))

    def _scoped_values(self) -> dict[str, Let]:
        scoped = self._table.scoped_files
        names = (
            (f"{scoped[layer.entry.author]}.{name_of(symbol)}", layer.entry)
            for symbol, layer in self._overlays.settings()
            if layer.entry.author in scoped
        )
        return {name: Let(name, it.value, it.span, is_param=True) for name, it in names if it.value}


def _names(table: Table) -> dict[str, Any]:
    usable = {name: let for name, let in table.lets.items() if not let.namesake}
    named = usable | table.qualified_lets()
    bounds = {
        symbol: entry.definitions[0].checked
        for file in (table, *map(table.file, table.scoped_files))
        for (kind, symbol), entry in file.rules.items()
        if kind == "where" and entry.definitions
    }
    return {
        "lets": {
            name: Let(name, let.value, let.span, let.is_param, bounds.get(let.symbol))
            for name, let in named.items()
            if let.value
        },
        "functions": {
            name: one_line(let.function.span) for name, let in named.items() if let.function
        },
    }
