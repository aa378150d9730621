"""The entry point: finds the command, and turns errors into one message and exit status 2."""

from __future__ import annotations

import atexit
import gc
import io
import keyword
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from policylang.errors import Error, PolicyError
from policylang.report.safety import inert

COMMANDS = (
    *("explain", "place", "audit"),
    *("check", "fmt", "test", "diff"),
    *("import", "export", "plugins", "serve", "lsp"),
)
_COULD_NOT_RUN = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"policylang {version('policylang')}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Say where Kubernetes pods may and should run, and see what kube-scheduler would do.

    Exit status: 0 fine, 1 findings, 2 could not run.
    """


def build_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="policylang",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = import_module(f"policylang.cli.{name}{'_' * keyword.iskeyword(name)}")
        app.command(name)(module.command)
    return app


def _describe(error: Exception) -> str:
    if isinstance(error, PolicyError):
        from policylang.report.diagnostics import render

        return render(error.diagnostics).rstrip("\n")
    return f"error: {inert(str(error))}"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Runs make many objects and few cycles, so frequent collections, and a last one, only cost.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Only the command that runs is imported, which keeps `check` quick to start.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build_app(asked or COMMANDS)(prog_name="policylang")
    except (Error, OSError) as error:
        typer.echo(_describe(error), err=True)
        sys.exit(_COULD_NOT_RUN)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
