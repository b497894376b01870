"""What an exporter gets in place of the archive when its own queries would go round a redaction."""

from archiver.errors import UsageError
from archiver.queries.archive import Archive

_HARMLESS = ("id", "snapshot", "snapshot_time", "snapshot_hash", "snapshot_at", "tables", "table_info")


class RowsOnly:
    def __init__(self, archive: Archive, exporter: str) -> None:
        self.whole = archive
        self._exporter = exporter

    def __getattr__(self, name: str) -> object:
        if name in _HARMLESS:
            return getattr(self.whole, name)
        if name.startswith("__"):  # Python and libraries probe for these.
            raise AttributeError(name)
        raise UsageError(
            f"The {self._exporter} exporter reads the archive by itself, so --redact cannot make its output safe. "
            "Use another exporter, or drop --redact."
        )
