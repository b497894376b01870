"""What must not be captured again: erased calls and members, and calls that have expired.

An erased call is known by the digest of its id. Nothing is kept of an expired one, so it is known by its age:
whatever Bland dates before the newest cut-off is left out, unless its call outlived the expiry.
"""

from archiver import ranges
from archiver.bland import shapes
from archiver.bland.dates import bland_times
from archiver.bland.where import Where
from archiver.call_ids import owners_of_unreadable
from archiver.capture.record_keys import key_of
from archiver.errors import DamagedFileError
from archiver.repository.repository import Repository
from archiver.store.entries import call_digest, cutoff_in


class ErasedCalls:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._archive_id = repository.log.head.archive
        self._versions = repository.index.versions
        self._digests = set(self._versions.under("erasure"))
        self._members = set(self._versions.under("member_erasure"))
        self._test_run_times: dict[Where, float | None] = {}
        self.cutoff = max((cutoff_in(key).timestamp() for key in self._versions.under("expiry")), default=None)
        """The newest expiry's. No call from before it is added to the archive."""
        self.unknown_up_to = _last_unreadable_erasure(repository)
        """If an erasure's own record is damaged, its time. Any call from before then may be the erased one."""

    def __bool__(self) -> bool:
        return bool(self._digests) or self.unknown_up_to is not None or self.cutoff is not None

    def includes(self, call_id: str, created: float | None = None) -> bool:
        """Without `created`, it cannot tell that a call has expired."""
        if self._digests and call_digest(self._archive_id, call_id) in self._digests:
            return True
        if self._is_past_the_cutoff(created) and not self._is_any_listed([call_id]):
            return True
        if self.unknown_up_to is None or (created is not None and created > self.unknown_up_to):
            return False
        return not self._versions.calls([call_id])

    def includes_run(self, call_id: str, body: bytes, is_stored: bool) -> bool:
        """For a production run, of which `is_stored` says whether the archive has a version."""
        if self.includes(call_id):
            return True
        if self.cutoff is None or is_stored:
            return False
        return self._is_past_the_cutoff(max(bland_times(body), default=None)) and not self._is_any_listed([call_id])

    def includes_row(self, test_run: Where, call_id: str) -> bool:
        """A row is as old as its test run."""
        if self.includes(call_id):
            return True
        if not self._is_old(test_run) or self._versions.get("test_row", key_of(test_run.test_run_id, call_id)):
            return False
        return not self._is_any_listed([call_id])

    def includes_unreadable(self, body: bytes, where: Where) -> bool:
        """For an item that lacks a usable id, in which any text may be that of a call."""
        if not self:
            return False
        ids = shapes.ids_in(body)
        if any(map(self.includes, ids)):
            return True
        if self.cutoff is None or where.call_id:
            return False
        is_old = self._is_old(where) or self._is_past_the_cutoff(max(bland_times(body), default=None))
        return is_old and bool(owners := owners_of_unreadable(body)) and not self._is_any_listed(list(owners))

    def includes_member(self, key: str) -> bool:
        if key in self._members:
            return True
        may_be_erased = self.unknown_up_to is not None and "member_erasure" in self._repository.log.head.features
        return may_be_erased and not self._versions.get("member", key)

    def _is_past_the_cutoff(self, moment: float | None) -> bool:
        return self.cutoff is not None and moment is not None and moment < self.cutoff

    def _is_any_listed(self, call_ids: list[str]) -> bool:
        return any(call.listed or call.ended is not None for call in self._versions.calls(call_ids).values())

    def _is_old(self, test_run: Where) -> bool:
        if self.cutoff is None or not test_run.test_run_id:
            return False
        if test_run not in self._test_run_times:
            stored = self._versions.get("test_run", key_of(*test_run))
            record = self._repository.read(stored.seq) if stored else None
            # If its record is damaged, it may be old.
            self._test_run_times[test_run] = next(iter(bland_times(record.body)), None) if record else 0
        return self._is_past_the_cutoff(self._test_run_times[test_run])


def _last_unreadable_erasure(repository: Repository) -> float | None:
    if unread := repository.followers.unread():
        try:
            for entry in repository.log.erasures(after=0):
                if ranges.overlaps(unread, entry.records.first, entry.records.end):
                    return entry.time.timestamp()
        except DamagedFileError:
            return repository.log.head.time.timestamp()
    return None
