"""The channels on which a disposition runs, but whose results cannot be read."""

from archiver.bland.vocabulary import TEXT_CHANNELS, VOICE_CHANNELS
from archiver.capture.agents import Agent
from archiver.capture.gaps import Gaps


def note_unreadable_channels(gaps: Gaps, agents: list[Agent], why_no_conversations: str | None) -> None:
    """A channel that a definition names is in use, so it is a gap. For one that names none, `status` has a note."""
    readable = VOICE_CHANNELS if why_no_conversations else VOICE_CHANNELS + TEXT_CHANNELS
    for disposition in [each for agent in agents if not agent.error for each in agent.dispositions]:
        named = disposition.channels if disposition.listed and disposition.scores_new_calls else None
        lacking = [channel for channel in named or [] if channel not in readable]
        detail = f"Not covered: this disposition's results on {', '.join(lacking)}, of which Bland gives no list."
        if why_no_conversations and set(lacking) & set(TEXT_CHANNELS):
            detail += f" Bland says: {why_no_conversations}"
        gaps.set("channel_not_covered", disposition.where, detail if lacking else None, "channels")
