"""Surprises, which are asked about again before they are believed.

A well-formed answer can still be wrong: empty, short, or at odds with a count of Bland's own. Each such surprise is
an open gap with a *retry*, which says when to ask again: after 1, 2, 4, ... captures, and at least daily. A gap of
kind `unconfirmed` closes when the surprise goes away or Bland has repeated it often enough; the other kinds close
only when it goes away. Production runs are too many for a gap each, and `call_doubts.py` has them.
"""

from collections import defaultdict
from collections.abc import Iterable

from archiver.bland.where import Where
from archiver.capture.gaps import Gaps
from archiver.capture.options import Options
from archiver.capture.progress import Progress, Retry
from archiver.capture.record_keys import key_of
from archiver.index.digests import id_digest
from archiver.index.versions import Stored

UNCONFIRMED = "unconfirmed"
_KINDS = (UNCONFIRMED, "count_mismatch", "judge_unavailable")
_TIMES_BEFORE_BELIEVED = 4


class Doubts:
    """A doubt's place never has a call's id, since a digest of it goes in the log."""

    def __init__(self, gaps: Gaps, progress: Progress, options: Options, first_seq: int) -> None:
        self._gaps = gaps
        self._progress = progress
        self._now = options.now
        self._first_seq = first_seq
        self._due: dict[Where, set[str]] = defaultdict(set)
        earlier, progress.retries = progress.retries, {}
        for kind in _KINDS:
            for where, topic in gaps.open_of(kind):
                retry = progress.retries[_digest(kind, where, topic)] = earlier.get(
                    _digest(kind, where, topic), Retry()
                )
                if options.full or retry.is_due(progress.captures, options.now):
                    self._due[where].add(topic)

    def is_due(self, where: Where, topic: str | None = None) -> bool:
        """Whether it is time to ask again; with no topic, about anything there."""
        topics = self._due.get(where, set())
        return bool(topics) if topic is None else topic in topics

    def set(self, kind: str, where: Where, detail: str | None, topic: str) -> None:
        """Call after each read. With a `detail` the gap is open and the next try is put off; with none it closes."""
        self._gaps.set(kind, where, detail, topic)
        if detail is None:
            self._progress.retries.pop(_digest(kind, where, topic), None)
        else:
            retry = self._progress.retries.setdefault(_digest(kind, where, topic), Retry(since=self._first_seq))
            retry.put_off(self._progress.captures, self._now)

    def review(self, where: Where, topic: str, detail: str, is_new: bool, persists: bool) -> None:
        """For a surprise that may well be true. One that `is_new` is doubted afresh."""
        retry = self._retry(where, topic)
        if is_new:
            if retry:
                retry.tries = 0
            self.set(UNCONFIRMED, where, detail, topic)
        elif retry:
            is_open = persists and retry.tries + 1 < _TIMES_BEFORE_BELIEVED
            self.set(UNCONFIRMED, where, detail if is_open else None, topic)

    def review_absences(self, where: Where, kind: str, newly_missing: int, before: Iterable[Stored | None]) -> None:
        """Call after an answer that would have shown them all. `before` has those that were missing already."""
        retry = self._retry(where, kind)
        persists = retry is not None and any(stored and stored.seq >= retry.since for stored in before)
        noun = "revision" if kind == "annotation" else kind.replace("_", " ")
        detail = f"Bland stopped giving one or more {noun}s. It is being asked again, to be sure."
        self.review(where, kind, detail, is_new=newly_missing > 0, persists=persists)

    def is_open(self, where: Where, kind: str) -> bool:
        return self._gaps.is_open(UNCONFIRMED, where, kind)

    def forget(self, owner: Where) -> None:
        """For an owner that is gone, under which nothing can be asked about any more."""
        self._gaps.close_all(UNCONFIRMED, under=owner)

    def _retry(self, where: Where, topic: str) -> Retry | None:
        return self._progress.retries.get(_digest(UNCONFIRMED, where, topic)) if self.is_open(where, topic) else None


def _digest(kind: str, where: Where, topic: str) -> int:
    return id_digest(key_of(kind, *where, topic))
