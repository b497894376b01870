"""Reading a request's query, and refusing a request as Bland does."""

import re

from archiver.demo.faults import failure

Query = dict[str, str]
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.reply = failure(status, code, message)


def integer(query: Query, name: str, default: int) -> int:
    try:
        return int(query[name])
    except KeyError, ValueError:
        return default


def limit(query: Query, default: int, ceiling: int, name: str = "limit") -> int:
    return min(max(integer(query, name, default), 1), ceiling)


def require_uuid(name: str, text: str) -> None:
    if not UUID.fullmatch(text):
        raise bad_request(f"{name}Id must be a valid UUID")


def bad_request(message: str) -> Refusal:
    return Refusal(400, "BAD_REQUEST", message)


def not_found(noun: str) -> Refusal:
    return Refusal(404, "NOT_FOUND", f"{noun} not found")
