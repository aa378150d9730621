"""Compiles a checked expression into a function that evaluates it for all nodes."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from policylang.engine.expressions.fields import compile_entry, compile_field, is_keyed
from policylang.engine.expressions.frame import Frame, Program
from policylang.engine.expressions.list_aggregates import compile_over_list
from policylang.engine.expressions.operators import function_of, negation, rounds_operands
from policylang.engine.expressions.set_aggregates import NodeAggregate, PodAggregate
from policylang.engine.expressions.values import (
    Coded,
    Value,
    as_key,
    choose,
    is_absent,
    rounded,
    spread,
    truth,
    varies,
)
from policylang.language.typed import reads
from policylang.language.typed.expressions import (
    Aggregate,
    Constant,
    Data,
    Expression,
    Field,
    NodeSet,
    Operation,
    PodSet,
    Variable,
)
from policylang.language.typed.types import RESOURCES

_FEW_KEYS = 16
_UNCACHED = frozenset(["uncached"])


def compile_expression(
    expression: Expression, *, rounding: bool = False, covered: frozenset[str] = _UNCACHED
) -> Program:
    """Run the result with NumPy's warnings off: what overflows is absent.

    `covered` is what the nearest cached expression around this one reads. A part that reads all
    of that would never be found in a cache of its own.
    """
    cached = expression.reads != covered and reads.is_fixed(expression)
    program = _compile(expression, expression.reads if cached else covered)
    if rounding and not (isinstance(expression, Aggregate) and expression.function == "count"):
        program = _rounding(program)
        if expression.reads & {"pods", "nodes"} == {"pods"} and not reads.in_loop(expression):
            return _once_per_pod(program, reads.identity(expression))
    if not expression.reads:
        return _constant(program)
    return _cached(program, expression, rounding) if cached else program


def _rounding(program: Program) -> Program:
    return lambda frame: rounded(program(frame))


def _once_per_pod(program: Program, identity: str) -> Program:
    """A predicate and a priority often share a `let`."""

    def run(frame: Frame) -> Value:
        recent, moment = frame.state.scratch, (frame.pod, len(frame.state.touched), frame.now)
        then, value = recent.get(identity) or (None, None)
        if then != moment:
            value = program(frame)
            recent.put(identity, (moment, value))
        return value

    return run


def _constant(program: Program) -> Program:
    known: list[Value] = []

    def run(frame: Frame) -> Value:
        if not known:
            known.append(program(frame))
        return known[0]

    return run


def _cached(program: Program, expression: Expression, rounding: bool) -> Program:
    identity, status = reads.identity(expression), reads.reads_node_status(expression)
    parameters = [compile_expression(each) for each in reads.parameters(expression)]

    def run(frame: Frame) -> Value:
        key = (identity, rounding, *[as_key(parameter(frame)) for parameter in parameters])
        return frame.state.nodes.memo_for(status=status)(key, partial(program, frame))

    return run


def _compile(expression: Expression, covered: frozenset[str]) -> Program:
    compile_ = partial(compile_expression, covered=covered)
    match expression:
        case Constant(value=value) | Data(value=value):
            return lambda _: value
        case Variable(name=name):
            return lambda frame: frame.variables[name]
        case Field():
            return compile_field(expression)
        case Aggregate(over=PodSet()):
            return PodAggregate(expression, compile_)
        case Aggregate(over=NodeSet()):
            return NodeAggregate(expression, compile_)
        case Aggregate():
            return compile_over_list(expression, compile_)
        case Operation(operator="index", operands=(Field() as field, key)) if is_keyed(field):
            return _entry(expression, field, compile_(key))
        case Operation(operator="in", operands=(key, Field() as field)) if is_keyed(field):
            return _entry(expression, field, compile_(key))
        case Operation():
            rounding = rounds_operands(expression)
            operands = [compile_(each, rounding=rounding) for each in expression.operands]
            return _operation(expression, operands)
    raise TypeError(f"{expression.text} is not a value")


def _entry(operation: Operation, field: Field, key: Program) -> Program:
    """`FIELD[KEY]` and `KEY in FIELD` read one column, not every row's whole map."""
    entry, general = compile_entry(field), function_of(operation)
    is_test = operation.operator == "in"
    of_nodes = field.subject in ("node", "each.node")
    whole = None if of_nodes and field.type == RESOURCES else compile_field(field)

    def read(frame: Frame, text: str | None) -> Value:
        return negation(is_absent(entry(frame, text))) if is_test else entry(frame, text)

    def run(frame: Frame) -> Value:
        text = key(frame)
        if not isinstance(text, Coded):
            return read(frame, text)
        if whole and len(text.values) > _FEW_KEYS:
            return general(text, whole(frame)) if is_test else general(whole(frame), text)
        return spread(partial(read, frame), operation.type, text)

    return run


def _operation(operation: Operation, operands: list[Program]) -> Program:
    if lazy := LAZY.get(operation.operator):
        return partial(lazy, operation, operands)
    function = function_of(operation)
    if len(operands) == 2:
        left, right = operands
        return lambda frame: function(left(frame), right(frame))
    return lambda frame: function(*[operand(frame) for operand in operands])


def _junction(operation: Operation, operands: list[Program], frame: Frame) -> Value:
    decisive = operation.operator == "or"
    result: Value = not decisive
    for operand in operands:
        holds = truth(operand(frame))
        if holds is decisive:
            return decisive
        if isinstance(holds, np.ndarray):
            result = (result | holds if decisive else result & holds) if varies(result) else holds
    return result


def _branch(operation: Operation, operands: list[Program], frame: Frame) -> Value:
    condition, then, otherwise = operands
    holds = truth(condition(frame))
    if not varies(holds):
        return then(frame) if holds else otherwise(frame)
    return choose(holds, then(frame), otherwise(frame), operation.type)


def _default(operation: Operation, operands: list[Program], frame: Frame) -> Value:
    first, second = operands
    value = first(frame)
    missing = is_absent(value)
    if not np.count_nonzero(missing):
        return value
    return choose(missing, second(frame), value, operation.type)


def _now(_operation: Operation, _operands: list[Program], frame: Frame) -> Value:
    if frame.now is None:
        frame.missed.add("now")
    return frame.now.timestamp() if frame.now else math.nan


LAZY = {"now": _now, "and": _junction, "or": _junction, "if": _branch, "??": _default}
