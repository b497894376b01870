"""The public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module

_NAMES_BY_MODULE = {
    "verification.coverage": "Coverage read_coverage",
    "verification.proofs": "Proof prove_records",
    "verification.report": "Report Verdict",
    "verification.trust": "Signed check_signers",
    "verification.verify": "verify_archive",
    "cli.context": "Locations",
    "config": "Config",
    "errors": "ArchiverError CheckFailedError LockedError PartlyDoneError UsageError",
    "export.formats": "batches write_csv write_jsonl",
    "export.hooks": "hookimpl",
    "export.job": "SIGNATURE_NAMESPACE Export Exporter",
    "export.selection": "Selection",
    "keys": "configured_signers load_current_key read_signers",
    "queries.archive": "Archive open_archive",
    "session": "rebuild",
    "store.entries": "Entry RecordFile entry_path",
    "store.log": "Log",
    "store.signers": "Signer",
    "store.signing": "fingerprint is_signed read_signed_entry",
    "tables.engine": "sql_identifier sql_literal",
    "text": "harmless plural",
    "times": "format_time",
    "version": "VERSION",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'archiver' has no attribute {name!r}")
    return getattr(import_module(f"archiver.{_MODULE_OF[name]}"), name)
