"""Every public name. Each is an attribute of `archiver`, and docs/python.md shows it."""

from archiver.errors import ArchiverError, CheckFailedError, PartlyDoneError, UsageError
from archiver.export.bundle.writing import write_bundle
from archiver.export.formats import batches, write_csv, write_jsonl
from archiver.export.hooks import hookimpl
from archiver.export.job import Export, Exporter
from archiver.export.selection import Selection
from archiver.queries.archive import Archive, open_archive
from archiver.queries.compare import Comparison, compare
from archiver.repository.replication.storage import Storage, StoredCopy
from archiver.store.signers import Signer
from archiver.tables.engine import sql_identifier, sql_literal
from archiver.text import harmless, plural
from archiver.times import utc_now
from archiver.verification.bundle.checking import verify_bundle
from archiver.verification.coverage import Coverage, read_coverage
from archiver.verification.report import Report, Verdict
from archiver.version import VERSION

__all__ = [
    "VERSION",
    "Archive",
    "ArchiverError",
    "CheckFailedError",
    "Comparison",
    "Coverage",
    "Export",
    "Exporter",
    "PartlyDoneError",
    "Report",
    "Selection",
    "Signer",
    "Storage",
    "StoredCopy",
    "UsageError",
    "Verdict",
    "batches",
    "compare",
    "harmless",
    "hookimpl",
    "open_archive",
    "plural",
    "read_coverage",
    "sql_identifier",
    "sql_literal",
    "utc_now",
    "verify_bundle",
    "write_bundle",
    "write_csv",
    "write_jsonl",
]
