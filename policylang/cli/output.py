"""Results go to standard output; warnings and progress go to standard error."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import typer

from policylang.errors import Notice
from policylang.report.safety import inert


def print_json(document: object) -> None:
    from policylang.report.json import render

    sys.stdout.write(render(document))


def finish(warnings: Sequence[Notice], *, findings: bool, strict: bool = False) -> None:
    """Show the warnings, last so that they are seen, and exit 1 if anything was found."""
    sys.stdout.flush()
    for warning in warnings:
        typer.echo(inert(f"warning[{warning.code}]: {warning.message}"), err=True)
    if findings or (strict and warnings):
        raise typer.Exit(1)
