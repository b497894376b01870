"""What the parts of one capture share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from archiver.bland import shapes
from archiver.bland.api import Bland, Where
from archiver.bland.errors import BlandError, ForbiddenError, KeyRejectedError
from archiver.capture.index import Index
from archiver.capture.progress import Progress
from archiver.capture.recorder import Item, Recorder, key_of
from archiver.config import CaptureSettings
from archiver.store.writer import Writer

T = TypeVar("T", bound=shapes.Identified | shapes.Agent)
DAY = 86400
REREAD_REACH = 400 * DAY
"""As far back as a backfill reaches."""


class Problem(NamedTuple):
    code: str
    message: str
    where: Where = Where()


def is_named(names: Sequence[str] | None, *identifiers: object) -> bool:
    """Whether a scope setting admits a thing with these ids, keys or names. No setting admits all."""
    known = {identifier.casefold() for identifier in identifiers if isinstance(identifier, str)}
    return names is None or any(name.strip().casefold() in known for name in names)


@dataclass
class Run:
    bland: Bland
    writer: Writer
    index: Index
    recorder: Recorder
    progress: Progress
    settings: CaptureSettings
    workers: int
    full: bool
    now: int
    first_seq: int
    """Records from this number on were stored by this capture."""
    problems: list[Problem] = field(default_factory=list)
    backlog: Counter[str] = field(default_factory=Counter)
    _failed: set[tuple[str, Where]] = field(default_factory=set)

    @property
    def reread_period(self) -> int:
        return int(self.settings.reread_days * DAY)

    @property
    def calls_since(self) -> float:
        return self.settings.calls_since.timestamp() if self.settings.calls_since else 0

    def fail(self, topic: str, where: Where, code: str, reason: object) -> None:
        if (topic, where) not in self._failed:
            self._failed.add((topic, where))
            self.problems.append(Problem(code, f"Could not read {topic}. {reason}", where))
            self.recorder.set_gap("failed_scope", where, self.problems[-1].message, topic)

    def succeed(self, topic: str, where: Where) -> None:
        if (topic, where) not in self._failed:
            self.recorder.set_gap("failed_scope", where, None, topic)

    @contextmanager
    def scope(self, topic: str, where: Where, optional: bool = False) -> Iterator[None]:
        """A failure inside opens a gap and spares the rest; a success closes that gap.

        A key may be refused an `optional` scope without making the snapshot partial.
        """
        refusal = None
        try:
            yield
        except BlandError as error:
            if optional and isinstance(error, ForbiddenError | KeyRejectedError):
                refusal = f"This API key may not read {topic}. A full-access key can."
            elif isinstance(error, KeyRejectedError):
                raise
            else:
                self.fail(topic, where, error.code, error)
                return
        self.recorder.set_gap("not_permitted", where, refusal, topic)
        self.succeed(topic, where)

    def store_children(
        self, kind: str, bodies: list[bytes], shape: type[T], owner: Where, whole: bool
    ) -> list[tuple[T, bytes]]:
        """Store a list of an owner's objects. If it is `whole`, those that it leaves out are missing."""
        found = self.recorder.identify(kind, bodies, shape, owner)
        items = [Item(key_of(*owner, fields.id), body, owner) for fields, body in found]
        self.store_items(kind, items, owner, whole and len(found) == len(bodies))
        return found

    def store_items(self, kind: str, items: list[Item], owner: Where, whole: bool) -> None:
        self.recorder.store(kind, [(item, self.index.get(kind, item.key)) for item in items])
        if whole:
            seen = {item.key for item in items}
            held = self.index.under(kind, key_of(*owner))
            self.recorder.mark_missing(state for key, state in held.items() if key not in seen)
            self.recorder.all_identified(kind, owner)

    def held(self, kind: str, shape: type[T], owner: Where) -> list[tuple[T, bool]]:
        """An owner's stored objects, each with whether it is missing."""
        found = []
        for state in self.index.under(kind, key_of(*owner)).values():
            fields = shapes.read(self.recorder.body(state), shape)
            assert fields
            found.append((fields, bool(state.missing)))
        return found
