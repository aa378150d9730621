"""The entry point: finds the command, and turns errors into one message and exit status 2.

It imports little before `main` starts, as until then Ctrl-C gives a traceback.
"""

from __future__ import annotations

import atexit
import gc
import keyword
import os
import signal
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    import typer

COMMANDS = (
    *("explain", "place", "drain", "size", "audit", "dump"),
    *("check", "fmt", "test", "prove", "diff", "eval", "init"),
    *("import", "export", "rewrite", "plugins", "serve", "lsp"),
)
_COULD_NOT_RUN, _INTERRUPTED = 2, 128 + signal.SIGINT


def build_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    import typer

    from policylang.cli.root import options
    from policylang.cli.settings import Command

    app = typer.Typer(
        name="policylang",
        callback=options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = import_module(f"policylang.cli.{name}{'_' * keyword.iskeyword(name)}")
        # Left to itself, Typer would cut the summary off at the end of the line.
        summary = (module.command.__doc__ or "").partition("\n")[0]
        app.command(name, cls=Command, short_help=summary)(module.command)
    return app


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second one ends the process at once.
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        status = _run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except BaseException as error:  # noqa: BLE001 - an import may turn an interrupt into anything
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = _COULD_NOT_RUN
        if not interrupted:
            _report(error)
    sys.exit(_INTERRUPTED if interrupted else status)


def _run() -> str | int | None:
    """The command's exit status, once all that it has printed is written."""
    from policylang.cli import streams
    from policylang.collector import OBJECTS_BETWEEN_COLLECTIONS

    sys.stdout = streams.checked(sys.stdout, "standard output")
    sys.stderr = streams.checked(sys.stderr, "standard error")
    # Runs make many objects and few cycles, so frequent collections, and a last one, only cost.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Nothing here multiplies large matrices, and idle BLAS threads spin for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    atexit.register(streams.give_up_if_stuck)
    # Only the command that runs is imported, which keeps `check` quick to start.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    status = None
    try:
        build_app(asked or COMMANDS)(prog_name="policylang")
    except SystemExit as ending:
        status = ending.code
    for stream in streams.still_open():
        stream.flush()
    return status


def _report(error: BaseException) -> None:
    from contextlib import suppress

    with suppress(OSError):
        sys.stderr.write(f"{_describe(error)}\n")


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        error.__traceback__ = None  # It holds on to all that the run has made.
        return "error: there is not enough memory"
    from policylang.errors import Error, PolicyError
    from policylang.report.safety import inert

    if isinstance(error, PolicyError):
        from policylang.report.diagnostics import render

        return render(error.diagnostics).rstrip("\n")
    if isinstance(error, ImportError):
        # As when a library finds no memory to be loaded into. NumPy wraps that in a page of advice.
        return f"error: cannot load a library: {inert(str(error.__cause__ or error))}"
    if isinstance(error, Error | OSError):
        return f"error: {inert(str(error))}"
    import traceback

    # A fault of ours or of a plugin. Python's own status for it would be that of a finding.
    return "\n".join(map(inert, "".join(traceback.format_exception(error)).splitlines()))
