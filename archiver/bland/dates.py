"""Bland's own times in an object of any kind."""

from typing import Any

from msgspec import Struct, field

from archiver.bland import shapes
from archiver.times import seconds_of


class _Times(Struct):
    created_at: Any = None
    created: Any = field(default=None, name="createdAt")
    completed: Any = field(default=None, name="completedAt")
    updated_at: Any = None


def bland_times(body: bytes) -> list[float]:
    """When the object was created, and then when it was completed or last updated, as far as they can be read."""
    times = shapes.read(body, _Times) or _Times()
    texts = (text for text in (times.created_at, times.created, times.completed, times.updated_at) if text)
    return [seconds for seconds in map(seconds_of, texts) if seconds is not None]
