"""The config's [[export]] entries, run after each snapshot."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec

from archiver.config import Config, ScheduledExport
from archiver.errors import ArchiverError, PartlyDoneError, UsageError, nearest_hint
from archiver.export.job import Exporter
from archiver.export.output import STDOUT
from archiver.export.plugins import load_plugins
from archiver.export.run import run_export
from archiver.export.selection import Selection
from archiver.store import files
from archiver.store.log import Log
from archiver.store.staging import STAGING

_PLACEHOLDER = "{snapshot}"


@dataclass(frozen=True)
class ExportResult:
    name: str
    ok: bool
    message: str


class _Position(msgspec.Struct):
    snapshot: int
    entry: int
    entry_hash: str


def run_scheduled(config: Config) -> list[ExportResult]:
    """The caller holds the writer's lock, so that two runs cannot send the same rows or cross an erasure."""
    log = Log(config.archive)
    capture = log.snapshot_entry(log.head.snapshot).capture
    if capture and capture.status == "failed":
        return []  # A fresh file would say that Bland was asked and nothing had changed.
    plugins, results = load_plugins(), []
    taken: set[str] = set()
    for export in config.exports:
        name = export.name or f"{export.exporter} to {export.output}"
        try:
            results.append(
                ExportResult(name, True, _run(config, log, plugins.exporter(export.exporter), export, taken))
            )
        except (ArchiverError, OSError) as error:
            how = "is partly done" if isinstance(error, PartlyDoneError) else "failed"
            results.append(ExportResult(name, False, f"The export {name!r} {how}, and will be tried again. {error}"))
    return results


def _run(config: Config, log: Log, exporter: Exporter, export: ScheduledExport, taken: set[str]) -> str:
    """`taken` gathers the outputs of this snapshot's exports."""
    if export.incremental and not (
        exporter.names_snapshots or _PLACEHOLDER in export.output or export.output == STDOUT
    ):
        raise UsageError(f"Each increment would overwrite the last. Put {_PLACEHOLDER} in its output.")
    output = export.output.replace(_PLACEHOLDER, str(log.head.snapshot))
    if output != STDOUT and "://" not in output:
        output = str(config.path.parent / Path(output).expanduser())
        if output in taken:
            raise UsageError(f"An earlier [[export]] writes {output} too. Give each an output of its own.")
        taken.add(output)
    # An entry that selects or writes anything else starts afresh; one that is renamed does not.
    identity = hashlib.sha256(msgspec.json.encode(msgspec.structs.replace(export, name=None), order="sorted"))
    position = log.root / "exported" / identity.hexdigest()[:16]
    selection = Selection(
        export.table,
        export.query,
        export.since,
        export.until,
        tuple(export.agents or ()),
        tuple(export.dispositions or ()),
        tuple(export.calls or ()),
        after_snapshot=_read_position(position, log) if export.incremental else None,
    )
    done = run_export(exporter, log.root, config, output, selection, read_options(exporter, export.options))
    if export.incremental:
        reached = _Position(log.head.snapshot, log.head.number, log.hash(log.head.number))
        files.publish_bytes(msgspec.json.encode(reached), log.root / STAGING / "position", position)
    return done


def _read_position(path: Path, log: Log) -> int:
    """In any doubt it is 0, which sends everything again."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        position = msgspec.json.decode(path.read_bytes(), type=_Position)
        if log.holds(position.entry, position.entry_hash):
            return position.snapshot
    return 0


def read_options(exporter: Exporter, given: dict[str, Any]) -> dict[str, Any]:
    """Read as the command line would be, with the same defaults and checks. Keys are the options' flags."""
    names = {flag.lstrip("-"): option.name for option in exporter.options for flag in option.opts}
    defaults = {}
    for written, value in given.items():
        if not (name := names.get(written.replace("_", "-"))):
            hint = nearest_hint(written, names, f"See `archiver export {exporter.name} --help`.")
            raise UsageError(f"The {exporter.name} exporter has no option `{written}`. {hint}")
        defaults[name] = value
    try:
        command = click.Command(exporter.name, params=list(exporter.options))
        return command.make_context(exporter.name, [], default_map=defaults).params
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
    except (TypeError, AttributeError) as error:
        raise UsageError(f"An option of the {exporter.name} exporter has the wrong type ({error}).") from None
