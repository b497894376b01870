"""Work on other threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 8


class Background:
    """Runs one job at a time on another thread. The caller waits rather than letting jobs pile up."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._job: Future[None] | None = None

    def run(self, job: Callable[[T], None], argument: T) -> None:
        self.wait()
        self._job = self._thread.submit(job, argument)

    def wait(self) -> None:
        """A failure is raised by every later call, so nothing can be committed past it."""
        if self._job:
            self._job.result()

    def close(self) -> None:
        self._thread.shutdown()


def concurrently(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For work that waits on a network. Results are in order. After a failure, what has not begun is dropped."""
    remaining, results = iter(items), []
    with ThreadPoolExecutor(_THREADS) as pool:
        while some := list(islice(remaining, 32 * _THREADS)):
            results += list(pool.map(work, some))
    return results
