"""GitHub Actions' workflow commands, which put a message on its line of a pull request."""

from __future__ import annotations

from collections.abc import Iterable

from policylang.errors import Diagnostic, Span
from policylang.report.safety import inert

_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(diagnostics: Iterable[Diagnostic]) -> str:
    return "".join(
        annotation(
            each.severity,
            each.span,
            each.code,
            [each.message, f"help: {each.help}"] if each.help else [each.message],
        )
        for each in diagnostics
    )


def annotation(level: str, span: Span, title: str, lines: Iterable[str]) -> str:
    """One command, with its line end. `level` is `error`, `warning` or `notice`."""
    properties = {"file": span.source.name, "line": span.line, "endLine": span.end_line}
    if span.line == span.end_line:  # The runner takes columns only within one line.
        properties |= {"col": span.column, "endColumn": max(span.column, span.end_column - 1)}
    listed = ",".join(
        f"{key}={inert(str(value)).translate(_IN_PROPERTY)}"
        for key, value in {**properties, "title": title}.items()
    )
    message = "%0A".join(inert(line).replace("%", "%25") for line in lines)
    return f"::{level} {listed}::{message}\n"
