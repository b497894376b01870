"""Requests and replies, and the ways in which a reply goes wrong. Return one from `Simulator.intercept`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Literal


@dataclass(frozen=True)
class Request:
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # Names are in lower case.


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    delivery: Literal["whole", "cut_off", "reset"] = "whole"
    delay: float = 0.0


Intercept = Callable[[Request], Reply | None]


def encode(value: object) -> bytes:
    """JSON as JavaScript writes it: compact UTF-8, in which a lone surrogate is escaped."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def success(data: object) -> Reply:
    return Reply(200, encode({"data": data, "errors": None}))


def failure(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> Reply:
    body = encode({"data": None, "errors": [{"error": code, "message": message}]})
    return Reply(status, body, headers or {})


def server_error(status: int = 500) -> Reply:
    return failure(status, "INTERNAL_SERVER_ERROR", "Simulated server error")


def rate_limited(retry_after: float | str | None = None) -> Reply:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return failure(429, "TOO_MANY_REQUESTS", "Too many requests", headers)


def html_page() -> Reply:
    """A proxy's page, sent as if it were a success."""
    page = b"<!doctype html><html><body><h1>Sign in to use this network</h1></body></html>"
    return Reply(200, page, {"Content-Type": "text/html"})


def connection_reset() -> Reply:
    return Reply(delivery="reset")


def cut_off() -> Reply:
    """A success that ends halfway through the length it announced. Whole, it would say "no rows"."""
    return Reply(200, success({"runs": [], "rows": [], "total": 0}).body, delivery="cut_off")


def hang(seconds: float) -> Reply:
    """Silence, and then a reset."""
    return Reply(delivery="reset", delay=seconds)


def random_faults(seed: int, rate: float) -> Intercept:
    """Fail that share of requests, with each kind of passing fault equally often."""
    random = Random(seed)

    def intercept(request: Request) -> Reply | None:
        if random.random() >= rate:
            return None
        error = server_error(random.choice([500, 502, 503, 504]))
        return random.choice([rate_limited(0.01), error, connection_reset(), cut_off(), html_page()])

    return intercept
