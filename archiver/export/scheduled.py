"""The config's [[export]] entries. They run after each snapshot has let go of the lock, so none delays capture."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec

from archiver.config import Config, ScheduledExport
from archiver.errors import (
    ArchiverError,
    DamagedFileError,
    LockedError,
    PartlyDoneError,
    UsageError,
    describe,
    nearest_hint,
)
from archiver.export.destination import STDOUT, is_local
from archiver.export.job import Export, Exporter
from archiver.export.plugins import load_plugins
from archiver.export.run import open_for_export, run_exporter
from archiver.export.selection import Selection
from archiver.queries.archive import Archive
from archiver.repository.export_positions import claim_export
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.store import files

_PLACEHOLDER = "{snapshot}"
_SHORT_OF_FAILURE: dict[type, str] = {PartlyDoneError: "is partly done", LockedError: "was put off"}


@dataclass(frozen=True)
class ExportResult:
    name: str
    ok: bool
    message: str


def run_scheduled(config: Config) -> list[ExportResult]:
    plugins, results = load_plugins(), []
    outputs: set[str] = set()
    for export in config.exports:
        name = export.name or f"{export.exporter} to {export.output}"
        try:
            exporter, output = plugins.exporter(export.exporter), _full_output(config, export.output)
            if is_local(output) and output in outputs:
                raise UsageError(f"An earlier [[export]] writes {output} too. Give each an output of its own.")
            outputs.add(output)
            results.append(ExportResult(name, True, _run_on_sound_tables(config, exporter, export)))
        except (ArchiverError, OSError) as error:
            how = _SHORT_OF_FAILURE.get(type(error), "failed")
            message = f"The export {name!r} {how}, and will be tried again. {describe(error)}"
            results.append(ExportResult(name, False, message))
    return results


def _run_on_sound_tables(config: Config, exporter: Exporter, export: ScheduledExport) -> str:
    try:
        return _run(config, exporter, export)
    except DamagedFileError as error:
        if error.is_evidence:
            raise
    with Repository.open(config.archive, KeyFiles(config)) as repository:
        repository.damage.scrub(every_file=True)
        repository.update_followers()
    return _run(config, exporter, export)


def _run(config: Config, exporter: Exporter, export: ScheduledExport) -> str:
    """It exports the newest snapshot, which by now may be a later one than this process took."""
    is_numbered = _PLACEHOLDER in export.output
    if export.incremental and not (exporter.names_snapshots or is_numbered or export.output == STDOUT):
        raise UsageError(f"Each increment would overwrite the last. Put {_PLACEHOLDER} in its output.")
    options = read_options(exporter, export.options)
    with (
        claim_export(config.archive, _identity(export)) as position,
        open_for_export(exporter, config.archive, has_query=bool(export.query)) as archive,
    ):
        capture, reached = archive.log.snapshot_entry(archive.snapshot).capture, position.read(archive.log)
        if capture and capture.status == "failed":
            # A fresh file would say that Bland was asked and nothing had changed.
            raise ArchiverError(f"Snapshot {archive.snapshot} has been taken meanwhile, and failed.")
        if reached == archive.snapshot:
            return f"Snapshot {reached} has been exported to {export.output} already."
        selection = Selection(
            table=export.table,
            query=export.query,
            since=export.since,
            until=export.until,
            agents=tuple(export.agents or ()),
            dispositions=tuple(export.dispositions or ()),
            calls=tuple(export.calls or ()),
            after_snapshot=reached if export.incremental else None,
        )
        output = _numbered(config, export.output, archive)
        done = run_exporter(exporter, Export(archive, output, selection, options, config))
        if export.incremental or is_numbered:
            position.move_to_the_head(archive.log)
        return done


def _identity(export: ScheduledExport) -> str:
    """An entry that selects or writes anything else starts afresh; one that is renamed does not."""
    settings = msgspec.json.encode(msgspec.structs.replace(export, name=None), order="sorted")
    return hashlib.sha256(settings).hexdigest()[:16]


def _full_output(config: Config, output: str) -> str:
    return str(config.path.parent / Path(output).expanduser()) if is_local(output) else output


def _numbered(config: Config, template: str, archive: Archive) -> str:
    """After going back to a backup, snapshot numbers come again. What was delivered under one is never replaced."""
    output = _full_output(config, template.replace(_PLACEHOLDER, str(archive.snapshot)))
    if _PLACEHOLDER in template and is_local(output) and (Path(output).is_file() or files.names_in(Path(output))):
        return _full_output(config, template.replace(_PLACEHOLDER, f"{archive.snapshot}-{archive.snapshot_hash[:8]}"))
    return output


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
