"""Showing how far long work has got. Transfers log it to `archiver.progress`; searches are given a function to call."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress as Bar

from archiver.cli.printing import say
lazy from archiver.retention.search import Progress, no_progress

SECONDS_BETWEEN_LINES = 10.0


class _Lines(logging.Handler):
    """For a log file: a line now and then, and none for work that is soon over."""

    def __init__(self) -> None:
        super().__init__()
        self._told_at = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._told_at >= SECONDS_BETWEEN_LINES:
            self._told_at = time.monotonic()
            say(record.getMessage())


class _OneLine(logging.Handler):
    """For a terminal: each message takes the place of the last."""

    _has_drawn = False

    def emit(self, record: logging.LogRecord) -> None:
        self._draw(record.getMessage())

    def close(self) -> None:
        if self._has_drawn:
            self._draw("")
        super().close()

    def _draw(self, text: str) -> None:
        self._has_drawn = bool(text)
        sys.stderr.write(f"\r\x1b[K{text}")
        sys.stderr.flush()


@contextmanager
def showing_progress() -> Iterator[None]:
    logger = logging.getLogger("archiver.progress")
    with ExitStack() as stack:
        if not logger.isEnabledFor(logging.INFO):  # --verbose shows it already.
            handler = _OneLine() if sys.stderr.isatty() else _Lines()
            stack.callback(handler.close)
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
            logger.setLevel(logging.INFO)
            stack.callback(logger.setLevel, logging.NOTSET)
        yield


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On a terminal only."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)
