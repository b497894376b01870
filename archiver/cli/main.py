"""The `archiver` command, and the one place where errors become exit codes.

A command's module is imported only when that command runs, since the libraries take half a second to load.
"""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from archiver.errors import (
    ArchiverError,
    CheckFailedError,
    LockedError,
    PartlyDoneError,
    UsageError,
    describe,
    is_interruption,
    nearest_hint,
)
from archiver.version import VERSION
lazy from archiver.cli.context import Locations
lazy from archiver.cli.diagnostics import traceback_of, verbose_logging
lazy from archiver.cli.printing import discard_the_rest, say
lazy from archiver.export.plugins import load_plugins

_COMMANDS = {
    "demo": "Run the whole job against a simulated Bland API.",
    "init": "Write archive.toml, a signing key and an empty archive.",
    "doctor": "Check the setup, and test what the archiver assumes of Bland.",
    "snapshot": "Capture what changed in Bland, then run the scheduled exports.",
    "status": "Show when each job last succeeded, and what the archive lacks.",
    "snapshots": "List the snapshots, oldest first.",
    "sql": "Query the archive in DuckDB's SQL.",
    "history": "Tell one call's story: who changed what, and why.",
    "diff": "Show what changed between two snapshots.",
    "compare": "Compare two test runs or versions on the calls that they share.",
    "export": "Export the audit trail, a table or a query.",
    "plugins": "List the exporters and commands that plugins provide.",
    "verify": "Check that the archive, or a bundle, was not altered.",
    "checkpoint": "Print a signed statement of the head, to keep elsewhere.",
    "timestamp": "Have an outside authority attest that the log exists now.",
    "find": "Ask Bland for the calls and conversations of a phone number.",
    "hold": "Place, release and list legal holds.",
    "erase": "Destroy calls, or a reviewer's identity, on the record.",
    "expire": "Destroy the calls that are past the retention period.",
    "rotate-key": "Replace the signing key with a new one.",
    "rebuild": "Derive the tables and archive.duckdb again from the records.",
    "repair": "Put back damaged or missing files from a backup or a mirror.",
    "restore": "Make an archive from a mirror, verify it, and build its tables.",
}
"""Each is the `command` of the module of its name. The line is the first of its help."""
_EXIT_CODES = {UsageError: 2, PartlyDoneError: 3, LockedError: 4, CheckFailedError: 5}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = import_module(f"archiver.cli.{cmd_name.replace('-', '_')}").command
            return command
        added = load_plugins().commands
        if cmd_name not in added and not cmd_name.startswith("-") and not ctx.resilient_parsing:
            hint = nearest_hint(cmd_name, [*_COMMANDS, *added], "")
            ctx.fail(f"No such command {cmd_name!r}. {hint}")
        return added[cmd_name].thing if cmd_name in added else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _refuse_repeated_options(self, ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        inner, inner_args = command, rest
        while inner:  # `export` has commands of its own.
            after = _refuse_repeated_options(inner, ctx, inner_args)
            inner = inner.get_command(ctx, after[0]) if isinstance(inner, click.Group) and after else None
            inner_args = after[1:]
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        _tune_process()  # Before the command's module loads Arrow.
        sys.excepthook = partial(_show_unexpected, verbose=ctx.params["verbose"])
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except click.NoSuchOption as error:
            if any(error.option_name in option.opts for option in self.params):
                ctx.fail(
                    f"{error.option_name} goes before the command, as in `archiver {error.option_name} ... COMMAND`."
                )
            raise
        except BrokenPipeError:
            discard_the_rest(sys.stdout)
            return None
        except (ArchiverError, OSError, MemoryError) as error:
            if error.__cause__ or not isinstance(error, ArchiverError):
                logging.getLogger(__name__).debug("The error came from here:", exc_info=error)
            if message := describe(error):
                say(f"Error: {message}")
            ctx.exit(next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1))
        return result


def _refuse_repeated_options(command: click.Command, ctx: click.Context, args: list[str]) -> list[str]:
    """click would use the last value and drop the others in silence. Returns the arguments that are left."""
    lenient = command.context_class(command, parent=ctx, resilient_parsing=True)  # Other mistakes are click's to name.
    _, rest, given = command.make_parser(lenient).parse_args(list(args))
    for option in given:
        takes_one_value = isinstance(option, click.Option) and not (option.multiple or option.is_flag or option.count)
        if takes_one_value and given.count(option) > 1 and not ctx.resilient_parsing:
            ctx.fail(f"{max(option.opts, key=len)} is given more than once, and takes one value. Run once for each.")
    return rest


def _show_unexpected(kind: type[BaseException], error: BaseException, traceback: object, verbose: bool) -> None:
    if is_interruption(error):
        say("Aborted!")  # As click says it.
        return
    if verbose:
        say(traceback_of(error))
    step = "Please report it, with the traceback" + (" above." if verbose else " that `archiver --verbose` adds.")
    say(f"Error: archiver failed unexpectedly ({kind.__name__}: {describe(error)}). {step}")


@click.group(
    "archiver",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="""\b
Plugins can add commands: see `archiver plugins`.
Exit codes: 0 success, 1 failure, 2 bad usage or config, 3 partly done,
4 another writer holds the lock, 5 a check failed.""",
)
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="ARCHIVER_CONFIG",
    help="The settings.  [default: $ARCHIVER_CONFIG, or ./archive.toml]",
)
@click.option("--archive", type=click.Path(path_type=Path), metavar="DIR", help="Read this archive; needs no config.")
@click.option("--verbose", "-v", is_flag=True, help="Log requests, retries and stages, and show tracebacks.")
@click.version_option(VERSION, prog_name="archiver")
@click.pass_context
def main(ctx: click.Context, config: Path | None, archive: Path | None, verbose: bool) -> None:
    """Keep a tamper-evident archive of Bland AI dispositions.

    Start with `archiver demo`, or with `archiver init` and `archiver snapshot`.
    """
    ctx.obj = Locations(config, archive)
    if verbose:
        ctx.with_resource(verbose_logging())
        logging.getLogger(__name__).info("archiver %s: %s", VERSION, ctx.invoked_subcommand)
    if threading.current_thread() is threading.main_thread():
        # As for Ctrl-C, so that no half-made export or temporary copy of the data stays.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, earlier))


def _tune_process() -> None:
    # Arrow's own allocator keeps what it has freed, which adds a fifth to the peak.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # httpx would load its own command line, and with it rich and pygments, which is a twentieth of a routine snapshot.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Imports and batches make many objects and few cycles.
    gc.set_threshold(50_000)
    # Collecting every module's objects on the way out would be a sixth of a routine snapshot.
    atexit.register(gc.freeze)
