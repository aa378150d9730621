"""`policylang lsp`."""

from __future__ import annotations

import signal
from importlib.util import find_spec
from typing import Annotated

import typer

from policylang.errors import InputError


def command(
    _stdio: Annotated[
        bool, typer.Option("--stdio", help="Changes nothing; many editors pass it.")
    ] = False,
) -> None:
    """Run the language server for an editor, on standard input and output.

    It reads policies and never runs them.
    """
    if not find_spec("pygls"):
        raise InputError("`lsp` needs its extra: in a clone, pip install '.[lsp]'")
    from policylang.lsp.server import serve

    # pygls would wait for its thread that reads the input, and there is nothing to save.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise typer.Exit(serve())
