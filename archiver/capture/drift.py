"""Noticing that Bland has stopped sending a field that the tables depend on.

That touches every object of a kind at once, so there is one gap for each kind and field. It is open for as long as
the newest version of any object lacks the field, which a count in the progress keeps track of.
"""

from archiver.bland import table_fields
from archiver.bland.where import Where
from archiver.capture.gaps import Gaps
from archiver.capture.progress import Progress
from archiver.index.digests import id_digest

_GAP = "field_absent"


class Drift:
    def __init__(self, gaps: Gaps, progress: Progress) -> None:
        self._gaps = gaps
        self._progress = progress
        self._open = {topic for _, topic in gaps.open_of(_GAP)}
        self._seen_now: set[str] = set()

    def affects(self, kind: str) -> bool:
        return any(topic.startswith(f"{kind} ") for topic in self._open)

    def count_in(self, kind: str, field: str) -> None:
        """A version that lacks the field was stored."""
        topic, lacking = f"{kind} {field}", self._progress.lacking_a_field
        lacking[id_digest(topic)] = lacking.get(id_digest(topic), 0) + 1
        if topic not in self._seen_now:
            detail = (
                f"Bland sent a {kind.replace('_', ' ')} without `{field}`, which the tables depend on. "
                "All that it sent is in `records`. "
                "Once Bland sends the field again, `archiver snapshot --full` fills the tables."
            )
            self._gaps.set(_GAP, Where(), detail, topic)
        self._open.add(topic)
        self._seen_now.add(topic)

    def count_out(self, kind: str, replaced: bytes) -> None:
        """A newer version of this body was stored."""
        topic, lacking = _topic_of(kind, replaced), self._progress.lacking_a_field
        if topic in self._open and id_digest(topic) in lacking:
            lacking[id_digest(topic)] -= 1
            if lacking[id_digest(topic)] <= 0:
                self._close(topic)

    def look_at(self, kind: str, body: bytes) -> None:
        """For a body that is stored already."""
        self._seen_now.add(_topic_of(kind, body))

    def close_unseen(self) -> None:
        """Call once everything was read. What the count still has is no longer in Bland, or was erased."""
        for topic in sorted(self._open - self._seen_now):
            self._close(topic)

    def _close(self, topic: str) -> None:
        self._gaps.set(_GAP, Where(), None, topic)
        self._progress.lacking_a_field.pop(id_digest(topic), None)
        self._open.discard(topic)
        self._seen_now.discard(topic)


def _topic_of(kind: str, body: bytes) -> str:
    return f"{kind} {table_fields.absent_field(table_fields.fault(kind, body))}"
