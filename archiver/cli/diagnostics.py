"""What --verbose adds to stderr, and how an unexpected error is shown."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from archiver.cli.printing import say
from archiver.errors import without_secrets

# Only ours: httpx logs whole URLs, which hold call ids, and botocore logs headers, which hold tokens.
_LOGGERS = ("archiver", "archiver_s3")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        say(without_secrets(f"{moment}.{int(record.msecs):03}Z {record.name}: {record.getMessage()}"))
        if record.exc_info and record.exc_info[1]:
            say(traceback_of(record.exc_info[1]))


@contextmanager
def verbose_logging() -> Iterator[None]:
    handler, loggers = _Handler(), [logging.getLogger(name) for name in _LOGGERS]
    for logger in loggers:
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)
            logger.removeHandler(handler)


def traceback_of(error: BaseException) -> str:
    """Where the error and its causes were raised. Their messages are left out, since a library's can quote data."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return "\nThat led to:\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(link.__traceback__))}{type(link).__name__}"
        for link in reversed(chain)
    )
