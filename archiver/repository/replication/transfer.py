"""Moving many files at once, and saying how far that has got."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

ENTRIES_AT_ONCE = 32
"""They are small, so their time goes on waiting for the store."""
FILES_AT_ONCE = 8
PROGRESS_EVERY_SECONDS = 1.0
progress = logging.getLogger("archiver.progress")


def counted[T](doing: str, items: Sequence[T]) -> Iterator[T]:
    """Yields the items, and now and then logs how many have gone before."""
    told_at = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - told_at >= PROGRESS_EVERY_SECONDS:
            told_at = time.monotonic()
            progress.info("%s: %s of %s", doing, f"{done:,}", f"{len(items):,}")
        yield item


def for_each[T](doing: str, work: Callable[[T], object], items: Sequence[T], at_once: int) -> None:
    """Items start in order. After a failure or a signal, those that have begun finish and no other begins."""
    remaining, turn, stopped = counted(doing, items), threading.Lock(), threading.Event()

    def work_through() -> None:
        try:
            while not stopped.is_set():
                with turn:
                    item = next(remaining, None)
                if item is None:
                    return
                work(item)
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(at_once) as pool:
        try:
            for worker in [pool.submit(work_through) for _ in range(min(at_once, len(items)))]:
                worker.result()
        finally:
            stopped.set()
