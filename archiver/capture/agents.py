"""The agents and dispositions that one capture reads."""

from dataclasses import dataclass, field

from archiver.bland.errors import BlandError
from archiver.bland.where import Where


@dataclass
class Disposition:
    where: Where
    published_version_id: str | None
    listed: bool


@dataclass
class Agent:
    id: str
    listed: bool
    dispositions: list[Disposition] = field(default_factory=list)
    """Those in scope, deleted ones included."""
    denied: bool = False
    """Unlisted, and Bland says that it does not exist."""
    error: BlandError | None = None
