"""The calls that must not be captured again."""

from archiver import ranges
from archiver.errors import DamagedFileError
from archiver.repository.repository import Repository
from archiver.store.entries import call_digest


class ErasedCalls:
    def __init__(self, repository: Repository) -> None:
        self._archive_id = repository.log.head.archive
        self._versions = repository.index.versions
        self._digests = set(self._versions.under("erasure"))
        self.count = len(self._digests)
        self.unknown_up_to = _last_unreadable_erasure(repository)
        """If an erasure's own record is damaged, its time. Any call from before then may be the erased one."""

    def __bool__(self) -> bool:
        return bool(self._digests) or self.unknown_up_to is not None

    def includes(self, call_id: str, created: float | None = None) -> bool:
        if self._digests and call_digest(self._archive_id, call_id) in self._digests:
            return True
        if self.unknown_up_to is None or (created is not None and created > self.unknown_up_to):
            return False
        return not self._versions.calls([call_id])


def _last_unreadable_erasure(repository: Repository) -> float | None:
    if unread := repository.followers.unread():
        try:
            for entry in repository.log.erasures(after=0):
                if ranges.overlaps(unread, entry.records.first, entry.records.end):
                    return entry.time.timestamp()
        except DamagedFileError:
            return repository.log.head.time.timestamp()
    return None
