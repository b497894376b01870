"""What one capture was asked to do. None of it changes while the capture runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from archiver.config import CaptureSettings

DAY = 86400
REREAD_REACH = 400 * DAY
"""As far back as a backfill reaches."""


@dataclass(frozen=True)
class Options:
    settings: CaptureSettings
    concurrency: int
    full: bool
    now: int
    """When the capture began. Times in this package are seconds since 1970."""

    @property
    def workers(self) -> int:
        """More than may have a request in flight, so that one is ready to ask while another stores its response."""
        return self.concurrency + self.concurrency // 2

    @property
    def reread_period(self) -> int:
        return int(self.settings.reread_days * DAY)

    @property
    def calls_since(self) -> float:
        return self.settings.calls_since.timestamp() if self.settings.calls_since else 0


def is_named(names: Sequence[str] | None, *identifiers: object) -> bool:
    """Whether a setting such as `agents` admits a thing with these ids, keys or names. No setting admits all."""
    known = {identifier.casefold() for identifier in identifiers if isinstance(identifier, str)}
    return names is None or any(name.strip().casefold() in known for name in names)
