"""A record's key and context, as docs/format.md spells them."""

from functools import lru_cache
from urllib.parse import unquote

import msgspec

from archiver.bland.where import Where


def key_of(*parts: object) -> str:
    return "/".join([str(part).replace("%", "%25").replace("/", "%2F") for part in parts if part is not None])


def last_id_in(key: str) -> str:
    return unquote(key.rpartition("/")[2])


@lru_cache(maxsize=256)
def context_of(where: Where) -> str:
    return msgspec.json.encode(where.ids()).decode()
