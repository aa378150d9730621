"""Policy text on one line: of constants, and of what a file already says."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache

from policylang.errors import Source, Span
from policylang.language.tokens import CLOSERS, OPENERS, RESERVED, Token, lines_of, scan


def literal(value: object) -> str:
    """A constant as a policy would write it."""
    if isinstance(value, Mapping):
        entries = (f"{literal(key)}: {literal(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return json.dumps(value)


def ends_operand(token: Token) -> bool:
    if token.type in ("TEXT", "NUMBER") or token.text in (*CLOSERS, "true", "false"):
        return True
    return token.text.isidentifier() and token.text not in RESERVED


def gaps(tokens: Sequence[Token]) -> list[str]:
    """The space, or none, that goes before each token of an expression."""
    spaces = [""] * len(tokens)
    for at in range(1, len(tokens)):
        before, token = tokens[at - 1], tokens[at]
        is_sign = before.text == "-" and (at == 1 or not ends_operand(tokens[at - 2]))
        tight = (
            is_sign
            or before.text in (*OPENERS, ".")
            or token.text in (*CLOSERS, ",", ":", ".")
            or (token.text in ("(", "[") and ends_operand(before))
        )
        spaces[at] = "" if tight else " "
    return spaces


_lines = lru_cache(maxsize=16)(lines_of)


def written(span: Span) -> str:
    """The very text of a span."""
    lines = _lines(span.source.text)[span.line - 1 : span.end_line]
    lines[-1] = lines[-1][: span.end_column - 1]
    return "\n".join(lines)[span.column - 1 :]


@lru_cache(maxsize=1024)
def one_line(span: Span) -> str:
    """An expression without its comments, line breaks and trailing commas."""
    tokens = [token for token in scan(Source("", written(span))) if token.type != "COMMENT"]
    following = [token.text for token in tokens[1:]] + [""]
    kept = [
        token
        for token, after in zip(tokens, following, strict=False)
        if token.text != "," or after not in CLOSERS
    ]
    return "".join(gap + token.text for gap, token in zip(gaps(kept), kept, strict=True))
