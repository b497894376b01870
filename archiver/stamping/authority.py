"""Asking an RFC 3161 authority for a token. It is sent a SHA-256 and a random number, and nothing else."""

import hashlib
import logging
import time

import httpx
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

from archiver.bland.network import CONNECTION_ERRORS, route_to
from archiver.config import TimestampSettings
from archiver.errors import ArchiverError, UsageError, keep_secret
from archiver.verification.timestamp_tokens import BadTokenError, Stamp, check_token, read_certificates

TIMEOUT_SECONDS = 10.0
"""Short, because the writer's lock is held meanwhile."""
_MOST_REPLY_BYTES = 64 << 10
_HEADERS = {"content-type": "application/timestamp-query", "accept-encoding": "identity"}
logger = logging.getLogger(__name__)


def ask_for_token(settings: TimestampSettings, document: bytes) -> tuple[bytes, Stamp]:
    """Only a token that verifies is returned, since one that is put in the log stays there for ever."""
    url, roots = _checked_url(settings.url), read_certificates(settings.certificates)
    request = TimestampRequestBuilder(document, HashAlgorithm.SHA256).build()
    logger.info("Asking %s for a timestamp", url.host)
    token = _post(url, request.as_bytes())
    try:
        return token, check_token(token, hashlib.sha256(document).hexdigest(), roots, request.nonce)
    except BadTokenError as error:
        raise ArchiverError(
            f"The timestamp from {url.host} {error} Check `url` under [timestamps], and that "
            f"{settings.certificates} has that authority's root certificate."
        ) from None


def _checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL, UnicodeError:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) <= 65535:
        raise UsageError("`url` under [timestamps] should look like https://tsa.example.com/tsr. Correct it.")
    if url.password:
        keep_secret(url.password)
    return url


def _post(url: httpx.URL, query: bytes) -> bytes:
    route, deadline = route_to(str(url)), time.monotonic() + TIMEOUT_SECONDS

    def failure(what: str, advice: str | None = None) -> ArchiverError:
        advice = advice or "Check `url` under [timestamps], or try again later."
        return ArchiverError(f"The timestamp authority at {url.host} {what}. {advice}")

    reply = b""
    try:
        with (
            httpx.Client(timeout=TIMEOUT_SECONDS, **route.client_options()) as client,
            client.stream("POST", url, content=query, headers=_HEADERS) as response,
        ):
            if response.status_code != 200:
                raise failure(f"answered {response.status_code}")
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) > _MOST_REPLY_BYTES:
                    raise failure(f"sent more than the limit of {_MOST_REPLY_BYTES >> 10} KiB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("timed out")
    except CONNECTION_ERRORS as error:
        raise failure(
            f"could not be reached ({str(error) or 'the connection was reset'})", route.advice(error)
        ) from None
    return reply
