"""Running an exporter on an archive."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from archiver.config import Config
from archiver.errors import ArchiverError, DamagedFileError, UsageError, describe, is_interruption
from archiver.export.destination import is_local, safe_path
from archiver.export.formats import being_exported
from archiver.export.job import Export, Exporter
from archiver.export.output import refuse_if_erased_since, write_notice
from archiver.export.pipes import Pipe
from archiver.export.rows_only import RowsOnly
from archiver.export.selection import Selection, warnings
from archiver.queries.archive import Archive, When, query_errors
from archiver.store import files
from archiver.store.entries import NewerFormatError
from archiver.store.log import NoArchiveError
from archiver.tables.engine import DEFAULT_MEMORY

# The last resort, for work that cannot be cut into pieces, such as one call with hundreds of large values.
_LARGER_BUDGETS = ("240MB", "500MB", "1GB", None)
logger = logging.getLogger(__name__)


@contextmanager
def open_for_export(exporter: Exporter, root: Path, has_query: bool, at: When | None = None) -> Iterator[Archive]:
    # A user's own query may need more memory than the tables' known shapes do.
    memory = None if has_query else DEFAULT_MEMORY
    archive = Archive(root, at, exporter.trust, memory, repeatable=True, minds_large_rows=not has_query)
    try:
        with archive:
            yield archive
    except ArchiverError:
        refuse_if_erased_since(archive.log)  # An erasure deletes files from under a reader, which is no damage.
        raise


@contextmanager
def noticing_damage(exporter: Exporter, root: Path, config: Config | None, output: str) -> Iterator[None]:
    """Left in place, an earlier export would go on vouching for an archive that can no longer be read."""
    try:
        yield
    except (DamagedFileError, NewerFormatError, NoArchiveError) as error:
        # With no records either, it is a mistyped path and not a lost log.
        is_damage = not isinstance(error, NoArchiveError) or files.names_in(root / "records")
        if exporter.damage_notice and is_damage:
            write_notice(output, root, config, exporter.damage_notice(str(error)))
        raise


def run_exporter(exporter: Exporter, export: Export) -> str:
    """Returns a line that says what was done, and then a line for each warning.

    An export that runs out of memory starts again: first in pieces, and only then with a larger budget.
    """
    archive, budgets = export.archive, [] if export.selection.query else list(_LARGER_BUDGETS)
    while True:
        try:
            return _run_once(exporter, export)
        except ArchiverError as error:
            # By its words, since an error that passes through Arrow loses its class.
            if "Out of Memory Error" not in str(error) or _has_delivered(export._pipes) or not budgets:
                raise
        memory = budgets.pop(0) if archive.in_pieces else DEFAULT_MEMORY
        logger.info("The rows are too large, so the export starts again in pieces. Memory: %s", memory or "no limit")
        archive.start_afresh(memory, in_pieces=True)


def _has_delivered(pipes: list[Pipe]) -> bool:
    return any(pipe.has_delivered for pipe in pipes)


def _run_once(exporter: Exporter, export: Export) -> str:
    if is_local(export.output):  # Here too, for an exporter that opens its output by itself.
        safe_path(export.output, export.archive.path, export.config)
    handed = export
    if export.selection.redact and not exporter.redacts:
        handed = replace(export, archive=cast(Archive, RowsOnly(export.archive, exporter.name)))
    try:
        with query_errors(), being_exported.set(export.archive):
            done = exporter.run(handed)
    except ModuleNotFoundError as error:
        raise UsageError(f"The {exporter.name} exporter needs a package: pip install {error.name}") from error
    except ArchiverError, OSError:
        raise
    except (Exception, SystemExit) as error:
        if is_interruption(error):
            raise
        raise ArchiverError(f"The {exporter.name} exporter failed ({type(error).__name__}: {error}).") from error
    line = f"Exported snapshot {export.archive.snapshot} to {export.output}" + (f": {done}." if done else ".")
    return "\n".join([line, *warnings(export.archive, export.selection)])


def run_export(
    exporter: Exporter,
    root: Path,
    config: Config | None,
    output: str,
    selection: Selection,
    options: Mapping[str, Any],
    at: When | None = None,
) -> str:
    pipes: list[Pipe] = []

    def run(exporter: Exporter) -> str:
        with open_for_export(exporter, root, bool(selection.query), at) as archive:
            return run_exporter(exporter, Export(archive, output, selection, options, config, pipes))

    with noticing_damage(exporter, root, config, output):
        try:
            return run(exporter)
        except DamagedFileError as error:
            if error.is_evidence or _has_delivered(pipes):
                raise
            warning = f"{describe(error)} This export did not use it."
        return f"{run(replace(exporter, trust='records'))}\n{warning}"
