"""Semantic tokens, which colour a policy in editors that do not read TextMate grammars."""

from __future__ import annotations

from collections.abc import Container

from lsprotocol import types as lsp

from policylang.language.tokens import RESERVED, Token
from policylang.language.vocabulary import AGGREGATES, FUNCTIONS, ROOTS
from policylang.lsp.documents import Document
from policylang.lsp.keywords import KEYWORDS

_KINDS = ("keyword", "comment", "string", "number", "property", "function", "class")
LEGEND = lsp.SemanticTokensLegend(list(_KINDS), [])
_LITERALS = {"COMMENT": "comment", "TEXT": "string", "NUMBER": "number"}


def semantic_tokens(document: Document) -> lsp.SemanticTokens:
    tokens, lets = document.analysis.parsed.tokens, document.analysis.table.lets
    words = ["", *(token.text for token in tokens), ""]
    data: list[int] = []
    last = lsp.Position(0, 0)
    for token, before, after in zip(tokens, words, words[2:], strict=False):
        if kind := _kind(token, before, after, lets):
            where = document.positions.range_of(token.span)
            start, lines = where.start, where.start.line - last.line
            offset = start.character - (0 if lines else last.character)
            data += lines, offset, where.end.character - start.character, _KINDS.index(kind), 0
            last = start
    return lsp.SemanticTokens(data)


def _kind(token: Token, before: str, after: str, lets: Container[str]) -> str | None:
    word = token.text
    if not word.isidentifier():
        return _LITERALS.get(token.type)
    if word in RESERVED:
        return "keyword"
    if before == "." or (after == ":" and before not in ("require", "prefer")):
        return "property"
    if after == "(" and (word in FUNCTIONS or word in AGGREGATES):
        return "function"
    if word in lets or after == ":" or (word in ROOTS and after == "."):
        return None
    if word in KEYWORDS:
        return "keyword"
    return "class" if word[0].isupper() else None
