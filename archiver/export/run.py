"""Running an exporter on an archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from archiver.config import Config
from archiver.errors import ArchiverError, UsageError
from archiver.export.job import Export, Exporter
from archiver.export.selection import Selection
from archiver.queries.archive import Archive, When, query_errors
from archiver.tables.engine import DEFAULT_MEMORY


def run_export(
    exporter: Exporter,
    root: Path,
    config: Config | None,
    output: str,
    selection: Selection,
    options: Mapping[str, Any],
    at: When | None = None,
) -> str:
    """Returns a line that says what was done."""
    # A user's own query may need more memory than the tables' known shapes do.
    memory = None if selection.query else DEFAULT_MEMORY
    with Archive(root.resolve(), at, exporter.trust, memory, repeatable=True) as archive:
        try:
            with query_errors():
                done = exporter.run(Export(archive, output, selection, options, config))
        except ModuleNotFoundError as error:
            raise UsageError(f"The {exporter.name} exporter needs a package: pip install {error.name}") from error
        except (ArchiverError, OSError):
            raise
        except (Exception, SystemExit) as error:
            raise ArchiverError(f"The {exporter.name} exporter failed ({type(error).__name__}: {error}).") from error
        return f"Exported snapshot {archive.snapshot} to {output}" + (f": {done}." if done else ".")
