"""Short stand-ins for bodies and ids."""

import hashlib
from functools import lru_cache


def body_digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:16]


@lru_cache(maxsize=4096)
def id_digest(text: str) -> int:
    """It also stands for an id in the log, so it can never change."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])
