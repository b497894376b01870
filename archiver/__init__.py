"""Every public name: docs/python.md shows each. They load on first use, so that `archiver --help` stays quick."""

lazy from archiver.errors import ArchiverError, CheckFailedError, PartlyDoneError, UsageError
lazy from archiver.export.bundle.writing import write_bundle
lazy from archiver.export.formats import batches, write_csv, write_jsonl
lazy from archiver.export.hooks import hookimpl
lazy from archiver.export.job import Export, Exporter
lazy from archiver.export.selection import Selection
lazy from archiver.queries.archive import Archive, open_archive
lazy from archiver.queries.compare import Comparison, compare
lazy from archiver.repository.replication.storage import Storage, StoredCopy
lazy from archiver.store.signers import Signer
lazy from archiver.tables.engine import sql_identifier, sql_literal
lazy from archiver.text import harmless, plural
lazy from archiver.times import utc_now
lazy from archiver.verification.bundle.checking import verify_bundle
lazy from archiver.verification.coverage import Coverage, read_coverage
lazy from archiver.verification.report import Report, Verdict
lazy from archiver.version import VERSION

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
