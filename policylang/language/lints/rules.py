"""Warnings about whole rules, and about the policy that they add up to."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Any, TypeGuard

from policylang.errors import Diagnostic, Span
from policylang.language.check.resolve import Analysis
from policylang.language.files import place_of
from policylang.language.findings import finding, listed, series
from policylang.language.lints.logic import MOST_FACTS, Fact, by_term, contradict, facts_of, never
from policylang.language.syntax import tree
from policylang.language.syntax.printing import literal
from policylang.language.typed.expressions import (
    Constant,
    Data,
    Expression,
    Field,
    Operation,
    uses_param,
    walk,
)
from policylang.language.typed.policy import Formula, PluginCall, Rule
from policylang.language.typed.types import CONDITION


class _Demands:
    """What the predicates so far ask of each term."""

    def __init__(self) -> None:
        self._asked: defaultdict[Hashable, list[tuple[Rule, Fact]]] = defaultdict(list)

    def add(self, rule: Rule, condition: Expression) -> None:
        for fact in facts_of(condition):
            if len(self._asked[fact.term]) < MOST_FACTS:
                self._asked[fact.term].append((rule, fact))

    def against(self, rule: Rule, condition: Expression, holds: bool = True) -> list[Rule]:
        """Predicates that apply whenever `rule` does, and then rule the condition out."""
        for term, own in by_term(facts_of(condition, holds)).items():
            asked = [each for each in self._asked[term] if each[0].when in (None, rule.when)]
            for candidates in (*([each] for each in asked), asked):
                if candidates and contradict([*own, *(fact for _, fact in candidates)]):
                    return list(dict.fromkeys(other for other, _ in candidates))
        return []


def rule_warnings(analysis: Analysis) -> Iterator[Diagnostic]:
    demands = _Demands()
    yield from _predicates(analysis, demands)
    policy, source = analysis.policy, analysis.parsed.source
    for rule in (each.as_declared for each in policy.rules if each.span.source is source):
        if rule.when and never(rule.when) and not may_vary(rule.when):
            message = f"this can never hold, so `{rule.name}` never applies"
            yield finding(rule.when.span, "never-holds", message)
        elif rule.stage == "prefer" and (cause := _why_constant(rule, demands)):
            message = f"`{rule.name}` gives every feasible node the same score"
            yield finding(rule.span, "constant-priority", message, cause)
    yield from _constant_parts(analysis)
    yield from _opposed(analysis)
    yield from _dropped_arguments(analysis)
    yield from _unused_lets(analysis)
    yield from _no_resource_fit(analysis)
    yield from _scoped_finals(analysis)
    yield from _empty_scopes(analysis)


def _constant_parts(analysis: Analysis) -> Iterator[Diagnostic]:
    """Warn of an `and` or `or` inside a rule that is constant, and so is probably the wrong one."""
    constant = [each for each in analysis.scope.written if _is_constant_junction(each)]
    if not constant:
        return
    policy, told = analysis.policy, set[Expression]()
    for rule in (*policy.predicates, *policy.priorities):
        wholes = [rule.body.expression] if isinstance(rule.body, Formula) else []
        wholes = [each for each in wholes if never(each) or never(each, holds=False)]
        wholes += [rule.when] if rule.when and never(rule.when) else []
        told.update(part for whole in wholes for part in walk(whole))
    for part in reversed(constant):
        if part not in told:
            told.update(walk(part))
            is_and = part.operator == "and"
            code, verb = (
                ("never-holds", "can never hold") if is_and else ("always-holds", "always holds")
            )
            advice = f"should `{part.operator}` be `{'or' if is_and else 'and'}`?"
            yield finding(part.span, code, f"this {verb}", advice)


def _is_constant_junction(part: Expression) -> TypeGuard[Operation]:
    return (
        isinstance(part, Operation)
        and part.operator in ("and", "or")
        and never(part, holds=part.operator == "and")
        and not may_vary(part)
        # A condition that reads nothing is a switch, such as a function's argument.
        and not any(each.type == CONDITION and not each.reads for each in walk(part))
    )


def may_vary(expression: Expression) -> bool:
    """Whether a constant may change later, because it reads a `param` or an empty table."""
    return uses_param(expression) or any(
        (isinstance(part, Operation) and part.operator != "now" and not part.operands)
        or (isinstance(part, Data) and not part.value)
        for part in walk(expression)
    )


def named(rules: list[Rule], last: str = "and") -> str:
    return series((f"`{rule.name}` ({place_of(rule.span)})" for rule in rules), last)


def blamed(analysis: Analysis, rules: list[Rule]) -> Span | None:
    """Where this file brings the rules together; None if a parent already did."""
    source = analysis.parsed.source
    if own := [rule.span for rule in rules if rule.span.source is source]:
        return max(own, key=lambda span: (span.line, span.column))
    declared = [rule.as_declared for rule in rules]
    for parent in analysis.ancestors.values():
        entries = [parent.table.rules.get((rule.stage, rule.name)) for rule in declared]
        if [entry and entry.rule for entry in entries] == declared:
            return None
    authors = frozenset[str]().union(*(rule.authors for rule in rules))
    lines = analysis.table.parents
    declaring = [line for line in lines if line.parent.author in authors] or lines
    statements = (each for each in analysis.parsed.statements if isinstance(each, tree.Extends))
    return next(each.span for each in statements if each.span.holds(declaring[-1].span))


def _predicates(analysis: Analysis, demands: _Demands) -> Iterator[Diagnostic]:
    source = analysis.parsed.source
    # Rules without `when` go first, since they bear on all the others.
    for rule in sorted(
        analysis.policy.predicates,
        key=lambda rule: (rule.when is not None, rule.span.source is source),
    ):
        if not isinstance(rule.body, Formula):
            continue
        condition, is_own = rule.body.expression, rule.span.source is source
        outcome = (
            f"no node is feasible for {'the pods that `when` picks' if rule.when else 'any pod'}"
        )
        if never(condition):
            # `false when ...` is the way to turn some pods away.
            if (
                is_own
                and not (rule.when and isinstance(condition, Constant))
                and not may_vary(condition)
            ):
                yield finding(rule.span, "never-holds", f"`{rule.name}` can never hold", outcome)
        elif never(condition, holds=False):
            if is_own and not may_vary(condition):
                advice = "it rejects no node: mend the condition, or remove the rule"
                yield finding(rule.span, "always-holds", f"`{rule.name}` always holds", advice)
        elif others := demands.against(rule, condition):
            if span := blamed(analysis, [rule, *others]):
                rules = [rule, *others]
                first = next((each for each in rules if each.span is span), rule)
                rules.remove(first)
                message = f"`{first.name}` can never hold together with {named(rules)}"
                yield finding(span, "never-holds", message, outcome)
        else:
            demands.add(rule, condition)


def _why_constant(rule: Rule, demands: _Demands) -> str | None:
    if not isinstance(rule.body, Formula):
        return None
    value = rule.body.expression
    if may_vary(value):
        return None
    if "node" not in value.reads:
        return "it does not depend on `node`; to pick pods, use `when`"
    if value.type != CONDITION:
        return None
    for holds, how_often in ((True, "never"), (False, "always")):
        if never(value, holds):
            return f"its condition {how_often} holds"
        if others := demands.against(rule, value, holds):
            return f"its condition {how_often} holds on nodes that pass {named(others)}"
    return None


def _pulls(body: PluginCall | Formula) -> Mapping[Hashable, bool]:
    """Each thing that a priority wants more of (true) or less of."""
    if isinstance(body, Formula):
        return {body.expression: body.scale == "highest"} if body.scale else {}
    arguments: Mapping[str, Any] = body.arguments
    if body.plugin == "NodeLabel":
        sides = ("present", "absent")
        return {
            ("label", key): side == sides[0] for side in sides for key in arguments.get(side, ())
        }
    if body.plugin != "NodeResourcesFit":
        return {}
    scores = [score for _, score in arguments.get("shape", ())]
    slopes = {later > earlier for earlier, later in pairwise(scores) if later != earlier}
    if not scores:
        slopes = {arguments.get("strategy") == "MostAllocated"}
    resources = arguments.get("resources", ("cpu", "memory")) if len(slopes) == 1 else ()
    return {("resource", name): True in slopes for name in resources}


def _opposed(analysis: Analysis) -> Iterator[Diagnostic]:
    seen: dict[tuple[Hashable, bool, Expression | None], Rule] = {}
    for rule in sorted(analysis.policy.priorities, key=lambda rule: rule.when is not None):
        pulls = _pulls(rule.body).items()
        # Where only one has a `when`, it is meant to outweigh the other for some pods.
        keys = [(thing, not more, rule.when) for thing, more in pulls]
        other = next((seen[key] for key in keys if key in seen), None)
        seen |= {(thing, more, rule.when): rule for thing, more in pulls}
        if other and (span := blamed(analysis, [rule, other])):
            first, second = (other, rule) if other.span is span else (rule, other)
            message = f"`{first.name}` pulls against {named([second])}"
            advice = f"to replace that rule, use its name, or write `drop prefer {second.name}`"
            yield finding(span, "opposed-priorities", message, advice)


def _dropped_arguments(analysis: Analysis) -> Iterator[Diagnostic]:
    for key, entry in analysis.table.rules.items():
        call = entry.rule and entry.rule.body
        if entry.span.source is not analysis.parsed.source or not isinstance(call, PluginCall):
            continue
        inherited = (each.table.rules.get(key) for each in analysis.ancestors.values())
        before = max(filter(None, inherited), key=lambda each: len(each.authors), default=None)
        was = before and before.rule and before.rule.body
        if not (before and isinstance(was, PluginCall) and was.plugin == call.plugin):
            continue
        if was.arguments.keys() <= call.arguments.keys():
            continue
        signature, kept = analysis.scope.plugins[call.plugin], {**was.arguments, **call.arguments}
        lost = [
            each.name
            for each in signature.arguments
            if each.name in kept.keys() - call.arguments.keys()
            and literal(kept[each.name]) != each.default
        ]
        # Some arguments go only with the value of another.
        if lost and not signature.problems(kept):
            message = f"this drops {listed(lost)}, which the inherited rule sets"
            advice = (
                f"a rule is replaced whole: write `{PluginCall(call.plugin, kept).text}`, "
                "or state the values that you mean"
            )
            yield finding(entry.span, "dropped-arguments", message, advice)


def _unused_lets(analysis: Analysis) -> Iterator[Diagnostic]:
    source = analysis.parsed.source
    unused = {
        name: let.span
        for name, let in analysis.table.lets.items()
        if not let.used and let.value and let.span.source is source
    }
    if unused and (errors := analysis.errors):
        # A use may be in a part that could not be checked, or be misspelt.
        mentions = Counter(token.text for token in analysis.parsed.tokens)
        mentions.update(error.replacement or "" for error in errors)
        unused = {name: span for name, span in unused.items() if mentions[name] == 1}
    for name, span in unused.items():
        advice = "remove it; if it is for policies that extend this, add `# policylang: fragment`"
        yield finding(span, "unused-let", f"`{name}` is never used", advice)


def _checks_fit(rule: Rule) -> bool:
    if isinstance(rule.body, PluginCall):
        return rule.body.plugin == "NodeResourcesFit"
    fields = {part.name for part in walk(rule.body.expression) if isinstance(part, Field)}
    return "requests" in fields and not fields.isdisjoint(("free", "requested"))


def _no_resource_fit(analysis: Analysis) -> Iterator[Diagnostic]:
    unscoped = (entry.rule for entry in analysis.table.rules.values())
    if (
        any(it and it.keyword == "require" and _checks_fit(it) for it in unscoped)
        or analysis.errors
    ):
        return
    parsed = analysis.parsed
    first = next((token.span for token in parsed.tokens if token.type != "COMMENT"), None)
    entry = analysis.table.rules.get(("require", "NodeResourcesFit"))
    if entry and entry.span.source is parsed.source:
        span, mend = entry.span, "keep `NodeResourcesFit`"
    else:
        span = first or Span(parsed.source, 1, 1, 1, 1)
        mend = "add `extends kubernetes` or `require NodeResourcesFit`"
    advice = f"{mend}; in a file meant to be extended, add `# policylang: fragment`"
    yield finding(span, "no-resource-fit", "no predicate keeps pods off full nodes", advice)


def _scoped_finals(analysis: Analysis) -> Iterator[Diagnostic]:
    """Warn of final rules that are inherited only through overlays, and so miss other pods."""
    table, told = analysis.table, set[str]()
    for line in filter(lambda each: each.is_scoped, table.parents):
        for entry in line.parent.rules.values():
            is_inherited = entry.author != line.parent.author and entry.author not in table.unscoped
            if entry.rule and entry.is_final and is_inherited and entry.author not in told:
                told.add(entry.author)
                message = f"{named([entry.rule])} is final, and holds only for an overlay's pods"
                advice = (
                    f"if it is for all pods, extend {entry.span.source.name} without `when` too"
                )
                yield finding(line.span, "scoped-final", message, advice)


def _empty_scopes(analysis: Analysis) -> Iterator[Diagnostic]:
    for when in filter(None, (line.condition for line in analysis.table.parents)):
        if never(when) and not may_vary(when):
            message = "this can never hold, so the overlay never applies"
            yield finding(when.span, "never-holds", message)
