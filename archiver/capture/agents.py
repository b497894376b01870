"""The agents and dispositions that one capture reads."""

from dataclasses import dataclass, field

from archiver.bland.errors import BlandError
from archiver.bland.vocabulary import TEXT_CHANNELS, VOICE_CHANNELS
from archiver.bland.where import Where
from archiver.index.calls import Expected


@dataclass
class Disposition:
    where: Where
    published_version_id: str | None
    listed: bool
    seq: int
    """Its newest record."""
    scores_new_calls: bool
    channels: list[str] | None = None
    """Those of its published version; None is all."""

    def scores(self, channels: tuple[str, ...]) -> bool:
        return self.scores_new_calls and (self.channels is None or any(name in channels for name in self.channels))


@dataclass
class Agent:
    id: str
    listed: bool
    dispositions: list[Disposition] = field(default_factory=list)
    """Those in scope, deleted ones included."""
    denied: bool = False
    """Unlisted, and Bland says that it does not exist."""
    error: BlandError | None = None
    backfilling: list[tuple[float, float]] = field(default_factory=list)
    """The windows of the backfills that are known to be running."""

    @property
    def expected(self) -> Expected:
        def scoring(channels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(each.where.disposition_id or "" for each in self.dispositions if each.scores(channels))

        return Expected(voice=scoring(VOICE_CHANNELS), text=scoring(TEXT_CHANNELS))
