"""What a policy has by name, and how what several parents have comes together."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import define, evolve, field, frozen

from policylang.errors import Span
from policylang.language.check.qualifiers import qualifiers
from policylang.language.check.scope import Binding, Definition, Symbol, author_of, name_of
from policylang.language.typed.cases import Case
from policylang.language.typed.expressions import Expression
from policylang.language.typed.policy import Rule

Key = tuple[str, str]
"""The word that starts the statement, and a rule's name or else a `Symbol`."""


@frozen(eq=False)
class Entry:
    """The declaration in force for a rule, a param's value, a proof, a `where` or a test."""

    span: Span
    author: str
    authors: frozenset[str] = frozenset()
    """Every policy that has declared or dropped it on the way here."""
    origin: str = ""
    """The one of `authors` that came first."""
    definitions: tuple[Definition[Any], ...] = ()
    """Several where parents say the same, each of its own params."""
    dropped: bool = False
    value: Expression | None = None
    """What `set` gives."""

    @property
    def rule(self) -> Rule | None:
        """The rule of this name. None if it is dropped, or has a mistake."""
        checked = self.definitions[0].checked if self.definitions else None
        return checked if isinstance(checked, Rule) else None

    @cached_property
    def constant_rule(self) -> Rule | None:
        """The rule with its origin and authors, if no param can change it."""
        if not self.rule or self.definitions[1:] or self.params:
            return None
        return evolve(self.rule, origin=self.origin, authors=self.authors)

    @property
    def is_final(self) -> bool:
        return bool(self.definitions) and self.definitions[0].is_final

    @property
    def params(self) -> list[Symbol]:
        return list(dict.fromkeys(param for each in self.definitions for param in each.params))


@define(eq=False)
class Extension:
    """An `extends` line."""

    parent: Table
    span: Span
    is_scoped: bool
    when: Definition[Expression] | None = None
    """Known once the file's `let`s are."""

    @property
    def condition(self) -> Expression | None:
        return self.when.checked if self.when else None


Route = tuple[Extension, ...]
"""The `extends` lines that lead from a policy to one of its ancestors."""


def _meaning(entry: Entry) -> object:
    return entry.rule and evolve(entry.rule, final=False), entry.dropped, entry.value


def _same(first: Binding, second: Binding) -> bool:
    return first.symbol == second.symbol or (
        not (first.function or second.function)
        and (first.value, first.params) == (second.value, second.params)
    )


@define(eq=False)
class Table:
    """The symbol table of one file, with what it inherits.

    From a parent that is extended with `when`, it takes only the files, tests and symbols.
    """

    author: str = ""
    rules: dict[Key, Entry] = field(factory=dict)
    lets: dict[str, Binding] = field(factory=dict)
    """The names that the file may use."""
    symbols: dict[Symbol, Binding] = field(factory=dict)
    """Every `let` and `param` of the file and its ancestors."""
    files: dict[str, Table] = field(factory=dict)
    """Its ancestors, furthest first."""
    unscoped: set[str] = field(factory=set)
    """Itself, and the ancestors that hold for every pod."""
    parents: list[Extension] = field(factory=list)
    overlays: dict[Extension, None] = field(factory=dict)
    """The lines with a `when`, in any of the unscoped files."""
    withdrawn: dict[tuple[Key, str], Span] = field(factory=dict)
    """What `drop require ml.gpu` names, with the file that declares it."""
    tests: dict[Definition[Case], Route] = field(factory=dict)
    """Its ancestors' and its own, less those that are dropped."""
    combined: Mapping[Key, Entry] = field(factory=dict)
    """What its parents make together, before its own statements."""

    def inherit(self, line: Extension) -> dict[Key, tuple[Span, Span]]:
        """Add a parent. Returns the two definitions of each name on which parents differ."""
        parent = line.parent
        self.parents.append(line)
        self.files |= {**parent.files, parent.author: parent}
        self.symbols |= parent.symbols
        for test, route in parent.tests.items():
            routes = self.tests.get(test), (line, *route)
            self.tests[test] = min((each for each in routes if each), key=_length)
        if line.is_scoped:
            self.overlays[line] = None
            return {}
        self.unscoped |= parent.unscoped
        self.overlays |= parent.overlays
        self.withdrawn |= parent.withdrawn
        for name, let in parent.lets.items():
            first = self.lets.setdefault(name, evolve(let))
            first.used |= let.used
            first.namesake = first.namesake or (let.namesake if _same(first, let) else let)
        return self._merge(parent.rules)

    def _merge(self, entries: Mapping[Key, Entry]) -> dict[Key, tuple[Span, Span]]:
        conflicts = {}
        for key, theirs in entries.items():
            ours = self.rules.get(key)
            if ours is None or ours.authors < theirs.authors:
                self.rules[key] = theirs
            elif not theirs.authors <= ours.authors:
                kept, other = (theirs, ours) if theirs.is_final else (ours, theirs)
                also = other.definitions if kept.params or other.params else ()
                if _meaning(ours) != _meaning(theirs):
                    conflicts[key], also = (ours.span, theirs.span), ()
                definitions = tuple(dict.fromkeys([*kept.definitions, *also]))
                authors = ours.authors | theirs.authors
                self.rules[key] = evolve(kept, authors=authors, definitions=definitions)
        return conflicts

    def declare(
        self,
        key: Key,
        span: Span,
        definition: Definition[Any] | None = None,
        *,
        value: Expression | None = None,
        dropped: bool = False,
    ) -> None:
        earlier = self.rules.get(key) or Entry(span, self.author, origin=self.author)
        if earlier.dropped:
            del self.rules[key]  # It has lost its place.
        authors, definitions = earlier.authors | {self.author}, (definition,) if definition else ()
        self.rules[key] = Entry(
            span, self.author, authors, earlier.origin, definitions, dropped, value
        )

    def names(self, stage: str) -> dict[str, Span]:
        return {
            name: entry.span
            for (kind, name), entry in self.rules.items()
            if kind == stage and not entry.dropped
        }

    def qualified_lets(self) -> dict[str, Binding]:
        """The `let`s whose bare names are ambiguous here, each prefixed with its file's name."""
        usable = {name for name, let in self.lets.items() if not let.namesake}
        others = {
            symbol: let
            for symbol, let in self.symbols.items()
            if name_of(symbol) not in usable or author_of(symbol) not in self.unscoped
        }
        files = qualifiers(map(author_of, others))
        return {
            f"{files[author_of(symbol)]}.{name_of(symbol)}": let for symbol, let in others.items()
        }

    def file(self, author: str) -> Table:
        return self if author == self.author else self.files[author]

    @cached_property
    def scoped_files(self) -> dict[str, str]:
        """Each ancestor that is an overlay, with the prefix of its rules' names."""
        return qualifiers([each for each in self.files if each not in self.unscoped])

    def scoped_rules(self, stage: str) -> dict[str, Entry]:
        """The rules that overlays declare, or whose params they set, by their names in reports.

        Each entry's `author` is the overlay, which is among its `authors` only if it declares the
        rule.
        """
        found = {}
        for file, qualifier in self.scoped_files.items():
            own = self.files[file].rules
            params = {
                name for (kind, name), it in own.items() if (kind, it.author) == ("set", file)
            }
            for (kind, name), entry in (self.rules | own if params else own).items():
                is_changed = entry.author == file or not params.isdisjoint(entry.params)
                if kind == stage and is_changed and not entry.dropped:
                    found[f"{qualifier}.{name}"] = evolve(entry, author=file)
        return found


def _length(route: Route) -> tuple[int, int]:
    return sum(line.is_scoped for line in route), len(route)
