"""Invented questions and answers: what a simulated disposition asks, and what its engine replies."""

from copy import deepcopy
from random import Random
from typing import Any

Json = dict[str, Any]

MAX_VALUES = 50
MAX_RATIONALE = 2000

_SCHEMAS: dict[str, Json] = {
    "boolean": {"kind": "boolean"},
    "enum": {"kind": "enum", "options": ["resolved", "follow_up", "transferred", "voicemail", "hung_up"]},
    "number": {"kind": "number"},
    "string": {"kind": "string"},
    "array": {"kind": "array", "items": {"kind": "string"}},
    "object": {"kind": "object", "properties": {"day": {"kind": "string"}, "hour": {"kind": "number"}}},
}
_QUESTIONS = [
    ("booked", "boolean", "judge"),
    ("outcome", "enum", "judge"),
    ("quoted_price", "number", "variable_extraction"),
    ("summary", "string", "structured_extraction"),
    ("topics", "array", "structured_extraction"),
    ("callback", "object", "custom_code"),
]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
_TOPICS = ["billing", "delivery", "warranty", "scheduling", "a refund", "pricing", "an upgrade", "a repair"]
_OPENINGS = ["asked about", "complained about", "wanted help with", "rang back about", "was unsure about"]
_RESPONSES = ["offered a visit", "promised a call", "quoted a price", "proposed a slot", "opened a ticket"]
_REACTIONS = ["agreed", "declined", "hesitated", "asked for time to think", "did not answer"]
_QUOTES = ["Could we make it {}?", "I am away until {}.", "{} would suit me.", "Try me again on {}."]
_EXPLANATIONS = [
    "The caller changed their mind near the end of the call.",
    "The recording is clearer than the transcript here.",
    "The engine took the agent's suggestion for the caller's answer.",
    "Checked against the booking system.",
    "Second review, after listening to the whole call.",
]
_ERROR_CODES = ["provider_failed", "result_error"]


def schema(kind: str) -> Json:
    return deepcopy(_SCHEMAS[kind])


def label(key: str) -> str:
    return key.replace("_", " ").capitalize()


def payload(definition: Json, results: list[Json]) -> Json:
    """What the disposition would deliver to a webhook: each produced value under its key."""
    keys = {value["id"]: value["key"] for value in definition["values"]}
    return {keys[result["valueId"]]: deepcopy(result["value"]) for result in results if "value" in result}


class Content:
    """The seeded source of everything that the simulator makes up."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.rationale_sentences = 1

    def uuid(self) -> str:
        digits = f"{self.random.getrandbits(120):030x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"

    def phone_number(self) -> str:
        # 555-0100 to 555-0199 are reserved for fiction.
        return f"+1202555{self.random.randrange(100, 200):04}"

    def explanation(self) -> str:
        return self.random.choice(_EXPLANATIONS)

    def questions(self, count: int, taken: set[str]) -> list[Json]:
        """Value definitions with keys that are not taken, cycling through the six schema kinds."""
        questions: list[Json] = []
        position = 0
        while len(questions) < count:
            cycle, index = divmod(position, len(_QUESTIONS))
            position += 1
            stem, kind, source = _QUESTIONS[index]
            key = f"{stem}_{cycle + 1}" if cycle else stem
            if key not in taken:
                question = {"id": self.uuid(), "key": key, "label": label(key)}
                questions.append({**question, "schema": schema(kind), "source": {"kind": source}})
        return questions

    def value(self, question: Json) -> Any:
        choose = self.random.choice
        match question["schema"]["kind"]:
            case "boolean":
                return self.random.random() < 0.5
            case "enum":
                return choose(question["schema"]["options"])
            case "number":
                return self.random.randrange(2_000, 50_000) / 100
            case "array":
                return self.random.sample(_TOPICS, self.random.randrange(4))
            case "object":
                return {"day": choose(_DAYS), "hour": self.random.randrange(8, 19)}
            case _:
                return (
                    f"The caller {choose(_OPENINGS)} {choose(_TOPICS)}; "
                    f"the agent {choose(_RESPONSES)} for {choose(_DAYS)}."
                )

    def other_value(self, question: Json, current: Any) -> Any:
        while (value := self.value(question)) == current:
            pass
        return value

    def results(self, definition: Json, *, explained: bool) -> list[Json]:
        """One result for each value. The first is always produced, so that examples can rely on it."""
        results = []
        for position, question in enumerate(definition["values"]):
            luck = self.random.random() if position else 1.0
            if luck < 0.01:
                results.append(self.error_result(question))
                continue
            result: Json = {"valueId": question["id"], "state": "no_value"}
            if luck >= 0.06:
                result["state"] = "produced"
                result["value"] = self.value(question)
            if question["source"]["kind"] == "custom_code":
                result["executedVia"] = {"lane": "custom_code", "durationMs": self.random.randrange(5, 400)}
            else:
                if explained:
                    result["rationale"] = self._rationale()
                if explained and luck >= 0.5:
                    result["evidence"] = [self._evidence()]
                result["executedVia"] = {"lane": "sync", "priceMultiplier": 1}
            results.append(result)
        return results

    def error_result(self, question: Json) -> Json:
        error = {"code": self.random.choice(_ERROR_CODES), "message": "This value could not be produced."}
        return {"valueId": question["id"], "state": "error", "error": error}

    def _rationale(self) -> str:
        choose = self.random.choice
        sentences = (
            f"At {self.random.randrange(5, 300)} seconds the agent {choose(_RESPONSES)} "
            f"for {choose(_DAYS)}, and the caller {choose(_REACTIONS)}."
            for _ in range(self.rationale_sentences)
        )
        return " ".join(sentences)[:MAX_RATIONALE]

    def _evidence(self) -> Json:
        start = self.random.randrange(1_000, 280_000)
        return {
            "source": "transcript",
            "speaker": "customer",
            "start_ms": start,
            "end_ms": start + self.random.randrange(800, 6_000),
            "text": self.random.choice(_QUOTES).format(self.random.choice(_DAYS)),
        }
