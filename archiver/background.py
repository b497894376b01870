"""Work on another thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background:
    """Runs one job at a time on another thread. The caller waits rather than letting jobs pile up."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._job: Future[None] | None = None

    def run[T](self, job: Callable[[T], None], argument: T) -> None:
        self.wait()
        self._job = self._thread.submit(job, argument)

    def wait(self) -> None:
        """A failure is raised by every later call, so nothing can be committed past it."""
        if self._job:
            self._job.result()

    def close(self) -> None:
        self._thread.shutdown()
