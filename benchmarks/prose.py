"""Simulated free text that compresses no better than real prose, so that the figures for disk are not flattered."""

import re
from functools import cache
from pydoc_data.topics import topics
from typing import Any, override

from archiver.demo.content import MAX_RATIONALE, Content, Json

_WORDS_IN_A_SENTENCE = 14
_WORDS_IN_A_QUOTE = 6


@cache
def real_words() -> list[str]:
    """English that every Python has: the words of its language reference, in order."""
    return re.findall(r"\b[A-Za-z][a-z]*\b", " ".join(dict.fromkeys(topics.values())))


class Prose(Content):
    """Words come as often as in real text, but in any order, so no phrase repeats for a compressor to find."""

    answer_words = _WORDS_IN_A_SENTENCE

    def sentence(self, words: int = _WORDS_IN_A_SENTENCE) -> str:
        return " ".join(self.random.choices(real_words(), k=words)).capitalize() + "."

    @override
    def explanation(self) -> str:
        return self.sentence()

    @override
    def value(self, question: Json) -> Any:
        return self.sentence(self.answer_words) if question["schema"]["kind"] == "string" else super().value(question)

    @override
    def _rationale(self) -> str:
        return " ".join(self.sentence() for _ in range(self.rationale_sentences))[:MAX_RATIONALE]

    @override
    def _evidence(self) -> Json:
        return super()._evidence() | {"text": self.sentence(_WORDS_IN_A_QUOTE)}
