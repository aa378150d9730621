"""What the `extends ... when` lines of a policy change, and for which pods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from attrs import frozen

from policylang.language.check import finality
from policylang.language.check.inheritance import Entry, Extension, Key, Table
from policylang.language.check.scope import Scope, Symbol
from policylang.language.findings import Mistake
from policylang.language.typed.conditions import Conjunction, Overlaps, Texts, texts_of
from policylang.language.typed.expressions import Expression

Settings = Mapping[Symbol, Entry]
"""The `set` that holds for each param that has one."""
Decider = Callable[[Extension, Expression], Expression | bool]
"""What to take for a line's `when`: a condition, or that it holds for every pod or for none."""
Slot = tuple[Key, str]
"""One thing that can be changed. The file that first declares it is there if only overlays have
it, so that two of them can use one name."""


@frozen(eq=False)
class Layer:
    """One declaration of a rule or param, for the pods that meet some conditions."""

    entry: Entry
    conditions: Conjunction = ()


class Stack:
    """All layers of one rule or param. For each pod, the last whose conditions it meets counts."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(each.conditions for each in self.layers)

    def within(self, texts: Texts) -> list[int]:
        return self._overlaps.of(texts)

    def above(self, position: int, texts: Texts) -> list[Conjunction]:
        """The conditions under which later layers override this one. A final one has none."""
        entry = self.layers[position].entry
        higher = (self.layers[at] for at in self.within(texts) if at > position)
        return [] if entry.is_final else [it.conditions for it in higher if it.entry is not entry]


@frozen
class Variant:
    """A choice of one layer of a rule, and one layer of each param that the rule reads."""

    conditions: Conjunction
    chosen: tuple[tuple[Stack, int], ...]

    @property
    def layers(self) -> list[Layer]:
        return [stack.layers[position] for stack, position in self.chosen]

    def exceptions(self, texts: Texts) -> list[Conjunction]:
        """The conditions under which other layers count, for pods that have these texts."""
        return [each for stack, position in self.chosen for each in stack.above(position, texts)]

    def choosing(self, stack: Stack, position: int) -> Variant | None:
        """The variant with one more layer chosen; None if no pod meets all of its conditions."""
        conditions = dict.fromkeys((*self.conditions, *stack.layers[position].conditions))
        variant = Variant(tuple(conditions), (*self.chosen, (stack, position)))
        exceptions = variant.exceptions(texts_of(conditions))
        return None if any(conditions.keys() >= set(each) for each in exceptions) else variant


def settings_in(entries: Mapping[Key, Entry]) -> dict[Symbol, Entry]:
    return {symbol: entry for (kind, symbol), entry in entries.items() if kind == "set"}


def values_of(settings: Settings) -> dict[Symbol, Expression]:
    return {symbol: entry.value for symbol, entry in settings.items() if entry.value}


class Overlays:
    """The layers that lie over `entries`, which hold for every pod."""

    def __init__(
        self,
        table: Table,
        entries: Mapping[Key, Entry],
        fixed: Settings,
        decide: Decider | None,
        report: Scope,
    ) -> None:
        """`fixed` are the params that the caller has set, which no `set` overrides."""
        self._table, self._entries, self._fixed = table, entries, fixed
        self._decide, self._report = decide, report
        self._layers: defaultdict[Slot, list[Layer]] = defaultdict(list)
        self._layers |= {(key, ""): [Layer(entry)] for key, entry in entries.items()}
        self._layers |= {(("set", symbol), ""): [Layer(entry)] for symbol, entry in fixed.items()}
        self._follow([table], (), [], {**settings_in(table.rules), **fixed})
        order = {file: position for position, file in enumerate(table.scoped_files)}
        for layers in self._layers.values():
            layers.sort(key=lambda it: (it.entry.is_final, order.get(it.entry.author, -1)))
        self._params: dict[Symbol, Stack] = {}

    def things(self) -> Iterator[tuple[Key, Stack]]:
        """The stack of each rule, proof, `where` and test; that is, of all but params' values."""
        for (key, _), layers in self._layers.items():
            if key[0] != "set":
                yield key, Stack(layers)

    def settings(self) -> Iterator[tuple[Symbol, Layer]]:
        for ((kind, symbol), _), layers in self._layers.items():
            yield from ((symbol, layer) for layer in layers if kind == "set")

    def variants(self, stack: Stack, position: int) -> Iterator[tuple[Variant, Settings]]:
        """A layer, split by the values that its params have."""
        entry = stack.layers[position].entry
        variants = list(filter(None, [Variant((), ()).choosing(stack, position)]))
        for values in map(self._values, entry.params):
            further: list[Variant] = []
            for variant in variants:
                candidates = values.within(texts_of(variant.conditions))
                self._report.spend(len(candidates) // 10, entry.span)
                further += filter(None, (variant.choosing(values, at) for at in candidates))
                self._report.spend(len(variant.chosen) // 10 + bool(further[1:]), entry.span)
            variants = further
        for variant in variants:
            pairs = zip(entry.params, variant.layers[1:], strict=True)
            yield variant, {symbol: layer.entry for symbol, layer in pairs if layer.entry.value}

    def _values(self, symbol: Symbol) -> Stack:
        if symbol not in self._params:
            declared = Layer(Entry(self._table.symbols[symbol].span, ""))
            self._params[symbol] = Stack([declared, *self._layers.get((("set", symbol), ""), ())])
        return self._params[symbol]

    def _follow(
        self,
        outer: Sequence[Table],
        conditions: Conjunction,
        lines: Sequence[tuple[Extension, Settings]],
        settings: Settings,
    ) -> None:
        """Add the layers of the overlays of `outer[-1]`, and of their overlays in turn.

        Each table of `outer` is an overlay of the one before it. An overlay's own `set` has no
        bearing on its `when`.
        """
        values = values_of(settings)
        for line in outer[-1].overlays:
            if any(line in table.overlays for table in outer[:-1]):
                continue
            self._report.spend(1, line.span)
            written = line.when.under(values, self._report) if line.when else None
            if written is None:
                raise Mistake
            if (when := self._decide(line, written) if self._decide else written) is False:
                continue
            within = conditions if when is True else (*conditions, when)
            route = [*lines, (line, settings)]
            changes = dict(self._changes(line.parent, outer))
            for key, entry in changes.items():
                self._layers[self._slot(key, entry)].append(Layer(entry, within))
                if entry.is_final:
                    finality.guard_scope(entry, route, self._table, self._report)
            if line.parent.overlays:
                inner = {**settings, **settings_in(changes)}
                self._follow([*outer, line.parent], within, route, inner)

    def _slot(self, key: Key, entry: Entry) -> Slot:
        is_shared = key[0] == "set" or _is_same_thing(self._entries.get(key), entry)
        return key, "" if is_shared else entry.origin

    def _changes(self, parent: Table, outer: Sequence[Table]) -> Iterator[tuple[Key, Entry]]:
        """What the parent has that the policies around it neither have nor override."""
        for key, entry in parent.rules.items():
            is_fixed = key[0] == "set" and key[1] in self._fixed
            if is_fixed or any(entry.author in table.unscoped for table in outer):
                continue
            self._report.spend(1, entry.span)
            if not any(self._overrides(table, key, entry) for table in outer):
                yield key, entry

    def _overrides(self, table: Table, key: Key, entry: Entry) -> bool:
        if (key, entry.author) in table.withdrawn:
            return True
        theirs = (self._entries if table is self._table else table.rules).get(key)
        if theirs is None or not (key[0] == "set" or _is_same_thing(theirs, entry)):
            return False
        is_later = any(entry.author in table.file(each).files for each in theirs.authors)
        loser, winner = (entry, theirs) if is_later else (theirs, entry)
        # Where both are final, both hold.
        if loser.is_final and (is_later or not winner.is_final):
            change = "dropped" if winner.dropped else "replaced"
            self._report.report(finality.changed(key[1], loser, winner.span, change))
        return is_later


def _is_same_thing(first: Entry | None, second: Entry) -> bool:
    return first is not None and not first.authors.isdisjoint(second.authors)
