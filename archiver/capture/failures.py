"""Requests that failed for good. Each costs one topic, such as one test run, and spares the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from archiver.bland.errors import BlandError, ForbiddenError, KeyRejectedError
from archiver.bland.where import Where
from archiver.capture.gaps import Gaps

GAP = "failed_scope"


class Problem(NamedTuple):
    code: str
    message: str
    where: Where = Where()


class Failures:
    """A failure opens a gap and makes the snapshot partial. A later snapshot's success closes that gap."""

    def __init__(self, gaps: Gaps) -> None:
        self.problems: list[Problem] = []
        self._gaps = gaps
        self._failed: set[tuple[str, Where]] = set()

    def fail(self, topic: str, where: Where, code: str, reason: object) -> None:
        if (topic, where) not in self._failed:
            self._failed.add((topic, where))
            self.problems.append(Problem(code, f"Could not read {topic}. {reason}", where))
            self._gaps.set(GAP, where, self.problems[-1].message, topic)

    def succeed(self, topic: str, where: Where) -> None:
        if (topic, where) not in self._failed:
            self._gaps.set(GAP, where, None, topic)

    def is_outstanding(self, topic: str, where: Where) -> bool:
        """Whether it failed, in this snapshot or an earlier one, and has not succeeded since."""
        return self._gaps.is_open(GAP, where, topic)

    def forget(self, owner: Where) -> None:
        """For an owner that is gone, under which nothing can succeed any more."""
        self._gaps.close_all(GAP, under=owner)

    @contextmanager
    def attempt(self, topic: str, where: Where, optional: bool = False) -> Iterator[None]:
        """Bland's errors end the block and go no further, other than a rejected key.

        A key may be refused an `optional` topic without making the snapshot partial.
        """
        refusal = None
        try:
            yield
        except BlandError as error:
            if optional and isinstance(error, ForbiddenError | KeyRejectedError):
                refusal = _refusal(topic, error)
            elif isinstance(error, KeyRejectedError):
                raise
            else:
                self.fail(topic, where, error.code, error)
                return
        self._gaps.set("not_permitted", where, refusal, topic)
        self.succeed(topic, where)


def _refusal(topic: str, error: ForbiddenError | KeyRejectedError) -> str:
    if isinstance(error, ForbiddenError) and not error.is_about_the_key:
        return f"Bland does not give {topic}: {error.reason}"
    return f"This API key may not read {topic}. A full-access key can."
