"""The config's [[export]] entries. They run after each snapshot has let go of the lock, so none delays capture."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from archiver.config import Config, ScheduledExport, beside
from archiver.errors import (
    ArchiverError,
    DamagedFileError,
    LockedError,
    PartlyDoneError,
    UsageError,
    describe,
    is_interruption,
    nearest_hint,
)
from archiver.export.configured import selection_of, with_listed_calls
from archiver.export.destination import STDOUT, is_local
from archiver.export.job import Export, Exporter
from archiver.export.plugins import load_plugins
from archiver.export.run import noticing_damage, open_for_export, run_exporter
from archiver.export.schedule import follows_erasures, identity_of, is_mirror, job_of, label_of, name_of
from archiver.queries.archive import Archive
from archiver.repository import job_history
from archiver.repository.export_positions import claim_export
from archiver.repository.keys import KeyFiles
from archiver.repository.replication.mirror import ErasedCopiesKeptError
from archiver.repository.repository import Repository
from archiver.store import files

_PLACEHOLDER = "{snapshot}"
_SHORT_OF_FAILURE: dict[type, str] = {PartlyDoneError: "is partly done", LockedError: "was put off"}
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportResult:
    name: str
    ok: bool
    message: str


def run_scheduled(config: Config) -> list[ExportResult]:
    return _run_all(config, config.exports)


def run_mirrors(config: Config) -> list[ExportResult]:
    """The exports that an erasure reaches, for when it should not wait for the next snapshot."""
    return _run_all(config, list(filter(follows_erasures, config.exports)))


def run_after_a_failure(config: Config, with_mirrors: bool) -> list[ExportResult]:
    """Only the exports that tell of the archive's state, whose last output would go on saying that all is well."""
    telling = {name for name, provided in load_plugins().exporters.items() if provided.thing.damage_notice}
    return _run_all(config, [e for e in config.exports if e.exporter in telling or (with_mirrors and is_mirror(e))])


def _run_all(config: Config, exports: list[ScheduledExport]) -> list[ExportResult]:
    plugins, results = load_plugins(), []
    outputs: set[str] = set()
    for export in exports:
        name, failure = name_of(export), None
        logger.info("Running the export %r", name)
        try:
            exporter, output = plugins.exporter(export.exporter), full_output(config, export.output)
            if is_local(output) and output in outputs:
                raise UsageError(f"An earlier [[export]] writes {output} too. Give each an output of its own.")
            outputs.add(output)
            with nullcontext() if _PLACEHOLDER in output else noticing_damage(exporter, config.archive, config, output):
                results.append(ExportResult(name, True, _run_on_sound_tables(config, exporter, export)))
        except (ArchiverError, OSError) as error:
            if is_interruption(error):
                raise
            logger.info("The export %r did not succeed", name, exc_info=error if error.__cause__ else None)
            how = next((said for kind, said in _SHORT_OF_FAILURE.items() if isinstance(error, kind)), "failed")
            message = f"The export {name!r} {how}, and will be tried again. {describe(error)}"
            results.append(ExportResult(name, False, message))
            failure = error
        _record(config, export, failure)
    return results


def _record(config: Config, export: ScheduledExport, error: Exception | None) -> None:
    root, job, label = config.archive, job_of(export), label_of(export, config)
    if error is None:
        job_history.record_success(root, job, export=label)
    elif isinstance(error, ErasedCopiesKeptError):
        # The backup is whole. A lock can last for years, and a real failure must still show meanwhile.
        job_history.record_success(root, job, describe(error), label)
    elif not isinstance(error, LockedError):  # The earlier run, which is still going, records its own outcome.
        job_history.record_failure(root, job, describe(error), label)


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
    export = with_listed_calls(export, config)
    with (
        claim_export(config.archive, identity_of(export)) as position,
        open_for_export(exporter, config.archive, has_query=bool(export.query)) as archive,
    ):
        capture, reached = archive.log.snapshot_entry(archive.snapshot).capture, position.read(archive.log)
        if capture and capture.status == "failed" and not (exporter.damage_notice or follows_erasures(export)):
            # A fresh file would say that Bland was asked and nothing had changed.
            raise ArchiverError(f"Snapshot {archive.snapshot} has been taken meanwhile, and failed.")
        if reached == archive.snapshot and not follows_erasures(export):
            return f"Snapshot {reached} has been exported to {export.output} already."
        selection = selection_of(export, archive.log, after_snapshot=reached if export.incremental else None)
        output = _numbered(config, export.output, archive)
        done = run_exporter(exporter, Export(archive, output, selection, options, config))
        if export.incremental or is_numbered:
            position.move_to_the_head(archive.log)
        return done


def full_output(config: Config, output: str) -> str:
    return str(beside(config.path, output)) if is_local(output) else output


def _numbered(config: Config, template: str, archive: Archive) -> str:
    """After going back to a backup, snapshot numbers come again. What was delivered under one is never replaced."""
    output = full_output(config, template.replace(_PLACEHOLDER, str(archive.snapshot)))
    if _PLACEHOLDER in template and is_local(output) and (Path(output).is_file() or files.names_in(Path(output))):
        return full_output(config, template.replace(_PLACEHOLDER, f"{archive.snapshot}-{archive.snapshot_hash[:8]}"))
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
