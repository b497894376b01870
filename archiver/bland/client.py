"""GET requests to Bland: the key, limits, retries. The archiver sends no other kind."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from functools import cached_property, partial
from urllib.parse import urlencode

import httpx
import msgspec
import tenacity

from archiver.bland.bodies import BodyReader
from archiver.bland.errors import (
    BlandDownError,
    BlandError,
    ForbiddenError,
    KeyRejectedError,
    NotFoundError,
    RateLimitedError,
    TooDeepError,
    TransientError,
)
from archiver.bland.network import CONNECTION_ERRORS, Route, is_loopback, route_to
from archiver.bland.pacing import Pacer, parse_http_date, retry_after_seconds
from archiver.config import BlandSettings
from archiver.errors import UsageError, without_secrets
from archiver.jsontext import without_lone_surrogates
from archiver.version import VERSION

Query = dict[str, str | int]

ATTEMPTS = 6
FIRST_BACKOFF_SECONDS = 0.25
_RETRY_SECONDS = 45
_PROBE_SECONDS = 10
HEAD_START_SECONDS = 0.002
"""Lets a waiting request be sent before the work on this response keeps the event loop from it."""
_SLOWEST_ANSWER_IN_TIMEOUTS = 2
# A shorter key is a test's dummy, and would match ordinary text.
_SHORTEST_REAL_KEY = 16
_REDACTED = "[API key removed]"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FIXED_PART_OF_A_PATH = re.compile(r"v[0-9]|[a-z-]*")
logger = logging.getLogger(__name__)


class _Complaint(msgspec.Struct):
    message: str = ""
    error: object = None
    errors: list[_Complaint] | None = None


def check_base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if (
        url.scheme not in ("http", "https")
        or not url.host
        or url.userinfo
        or url.query
        or url.fragment
        or (url.port or 0) > 65535
    ):
        raise UsageError("The base URL should look like https://api.bland.ai. Check base_url and BLAND_BASE_URL.")
    if url.scheme == "http" and not is_loopback(url.host):
        raise UsageError(f"http://{url.host} would expose the API key. Use https:// in the base URL.")
    return url


def _has_tried_enough(attempts: int, state: tenacity.RetryCallState) -> bool:
    """A rate limit says that Bland is up, so it is waited out for as long as there is time."""
    limited = state.outcome is not None and isinstance(state.outcome.exception(), RateLimitedError)
    return (state.seconds_since_start or 0) >= _RETRY_SECONDS or (not limited and state.attempt_number >= attempts)


def _log_retry(state: tenacity.RetryCallState) -> None:
    logger.info("GET %s: retry %d in %.1f s", _without_ids(state.args[0]), state.attempt_number, state.upcoming_sleep)


def _without_ids(path: str) -> str:
    return "/".join(part if _FIXED_PART_OF_A_PATH.fullmatch(part) else "{id}" for part in path.split("/"))


class Client:
    def __init__(self, settings: BlandSettings, key: str) -> None:
        url = check_base_url(settings.base_url)
        self.requests = 0
        self._date_header = ""
        self._key = key
        self._base = str(url).rstrip("/")
        self._base_path = url.raw_path.rstrip(b"/")
        self._host = url.netloc.decode()
        self._deadline = settings.timeout_seconds * _SLOWEST_ANSWER_IN_TIMEOUTS
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._idle: list[httpx.AsyncClient] = []
        self._bodies = BodyReader(settings.concurrency)
        self._pacer = Pacer(settings.requests_per_minute)
        self._last_answer: float | None = None
        self._settings = settings
        self._route_advice: str | None = None

    @cached_property
    def _route(self) -> Route:
        return route_to(self._base)

    def _new_connection(self) -> httpx.AsyncClient:
        """Made by a request, so that a bad proxy setting fails as a request does, on the record."""
        return httpx.AsyncClient(
            headers={"authorization": self._key, "accept-encoding": "gzip", "user-agent": f"bland-archiver/{VERSION}"},
            timeout=self._settings.timeout_seconds,
            **self._route.client_options(),
        )

    @property
    def bland_time(self) -> datetime | None:
        """Bland's clock at its latest response, if that gave it."""
        return parse_http_date(self._date_header)

    async def close(self) -> None:
        for http in self._idle:
            await http.aclose()

    async def get[T](self, path: str, query: Query, parse: Callable[[bytes], T], attempts: int | None = None) -> T:
        """An answer that `parse` cannot decode is a fault of the moment, never an empty result."""
        began = time.monotonic()
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=partial(_has_tried_enough, min(attempts or ATTEMPTS, ATTEMPTS)),
            wait=tenacity.wait_exponential(FIRST_BACKOFF_SECONDS, 16 * FIRST_BACKOFF_SECONDS)
            + tenacity.wait_random(0, FIRST_BACKOFF_SECONDS),
            before_sleep=_log_retry,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, path, query, parse)
        except TransientError as error:
            if await self._is_down(began, error):
                advice = (
                    "Try again later, or set requests_per_minute."
                    if isinstance(error, RateLimitedError)
                    else self._route_advice or "Check the network and the base URL, then try again."
                )
                raise BlandDownError(f"Cannot reach Bland at {self._host}. {error} {advice}") from None
            raise

    async def _is_down(self, began: float, error: TransientError) -> bool:
        """Tell one broken route, which should not stop the others, from a broken service."""
        if self._last_answer is None:
            return True
        if self._last_answer > time.monotonic() - min(_PROBE_SECONDS, (time.monotonic() - began) / 2):
            return False
        if isinstance(error, RateLimitedError):
            return True
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                msgspec.json.decode(await self._download("/v2/agents", {"limit": 1}), type=msgspec.Raw)
        except BlandError, TimeoutError, msgspec.DecodeError:
            return True
        self._last_answer = time.monotonic()
        return False

    async def _attempt[T](self, path: str, query: Query, parse: Callable[[bytes], T]) -> T:
        async with self._slots:
            body = await self._download(path, query)
        if self._slots.locked():
            await asyncio.sleep(HEAD_START_SECONDS)
        if len(self._key) >= _SHORTEST_REAL_KEY:
            body = body.replace(self._key.encode(), _REDACTED.encode())
        try:
            answer = parse(body)
        except RecursionError:
            raise TooDeepError from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise TransientError(f"The answer was not the expected JSON ({self._scrub(error)}).") from None
        self._last_answer = time.monotonic()
        self._pacer.speed_up()
        return answer

    async def _download(self, path: str, query: Query) -> bytes:
        await self._pacer.wait()
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._deadline) as deadline, self._send(path, query) as response:
                body = await self._bodies.read(response, deadline)
        except (TimeoutError, *CONNECTION_ERRORS) as error:
            logger.debug("GET %s: %s", _without_ids(path), type(error).__name__)
            self._route_advice = self._route.advice(error)
            if isinstance(error, TimeoutError | httpx.TimeoutException):
                raise TransientError("The request timed out.") from None
            raise TransientError(f"The connection failed ({self._scrub(error) or 'it was reset'}).") from None
        self._date_header, seconds = response.headers.get("date", ""), time.monotonic() - began
        logger.debug("GET %s: %d, %d bytes in %.3f s", _without_ids(path), response.status_code, len(body), seconds)
        self._route_advice = None
        if response.status_code != 200:
            raise self._refusal(response, body)
        return body

    @asynccontextmanager
    async def _send(self, path: str, query: Query) -> AsyncIterator[httpx.Response]:
        target = f"{path}?{urlencode(query, safe=',')}" if query else path
        if self._route.proxy:  # httpx would put the extension's target into its request to the proxy as well.
            url, extensions = self._base + target, {}
        else:  # httpx checks a URL letter by letter, which for a hundred ids takes longer than sending it.
            url, extensions = self._base, {"target": self._base_path + target.encode()}
        # A client for this request alone, since a shared pool polls all of its sockets twice for each request.
        http = self._idle.pop() if self._idle else self._new_connection()
        self.requests += 1
        try:
            async with http.stream("GET", url, extensions=extensions) as response:
                yield response
        finally:
            self._idle.append(http)

    def _refusal(self, response: httpx.Response, body: bytes) -> BlandError:
        status = response.status_code
        try:
            complaint = msgspec.json.decode(without_lone_surrogates(body), type=_Complaint)
            complaint = (complaint.errors or [complaint])[0]
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            complaint = _Complaint()
        reason = self._scrub(complaint.message)
        message = f"Bland answered {status}" + (f" ({reason})." if reason else ".")
        if status == 429:
            self._pacer.slow_down(retry_after_seconds(response.headers.get("retry-after")))
            return RateLimitedError(message)
        if status >= 500 or status == 408:
            return TransientError(message)
        self._last_answer = time.monotonic()
        if status == 401:
            return KeyRejectedError(f"Bland rejected the API key. {message} Check BLAND_API_KEY and its region.")
        if status == 403:
            is_about_the_key = complaint.error == "INSUFFICIENT_SCOPE" or not reason
            advice = "Check the key's permissions and the organization's plan."
            return ForbiddenError(f"{message} {advice}", reason, is_about_the_key)
        if status == 404:
            return NotFoundError(message, reason)
        if 300 <= status < 400:
            return BlandError(f"{message} Redirects are not followed, to keep the key safe. Check the base URL.")
        return BlandError(message)

    def _scrub(self, text: object) -> str:
        """Error texts are stored, so they may hold neither the key nor an id that erasure would miss."""
        key = re.escape(self._key) if len(self._key) > 7 else rf"\b{re.escape(self._key)}\b"
        return _UUID.sub("[id]", without_secrets(re.sub(key, _REDACTED, str(text))))[:200]
