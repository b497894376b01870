"""The passing faults that boto3 does not try again by itself."""

import io
import logging
from collections.abc import Callable
from typing import Any

import tenacity
from botocore import exceptions

ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.2
CUT_SHORT = (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.ReadTimeoutError)
logger = logging.getLogger(__name__)


def retrying(what: str, is_passing: Callable[[BaseException], bool]) -> tenacity.Retrying:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_passing),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_BACKOFF_SECONDS) + tenacity.wait_random(0, FIRST_BACKOFF_SECONDS),
        before_sleep=lambda state: logger.info("%s: retry %d", what, state.attempt_number),
        reraise=True,
    )


class Download(io.RawIOBase):
    """An object's content. If the connection is cut, it asks for the rest of the same object."""

    def __init__(self, name: str, get_object: Callable[..., dict[str, Any]]) -> None:
        self._body: Any = None
        self._name = name
        self._get_object = get_object
        found = get_object()
        self._body, self._etag, self._size = found["Body"], found.get("ETag"), found.get("ContentLength")
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._position == self._size:
            return 0
        try:
            content = self._read(len(buffer))
        except CUT_SHORT:
            logger.info("The download of %s was cut at byte %d", self._name, self._position)
            content = retrying(self._name, lambda error: isinstance(error, CUT_SHORT))(self._resume, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        if self._body:
            self._body.close()
        super().close()

    def _read(self, size: int) -> bytes:
        content: bytes = self._body.read(size)
        self._position += len(content)
        return content

    def _resume(self, size: int) -> bytes:
        self._body.close()
        same = {"IfMatch": self._etag} if self._etag else {}
        self._body = self._get_object(Range=f"bytes={self._position}-", **same)["Body"]
        return self._read(size)
