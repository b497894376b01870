"""What verification found, as questions and answers."""

from typing import NamedTuple

import archiver


class _Wording(NamedTuple):
    question: str
    failure: str


_WORDINGS = {
    "chain": _Wording(
        "Are the records as they were when captured?",
        "Part of the archive was changed, removed or damaged after it was signed.",
    ),
    "tables": _Wording(
        "Do the tables of corrections match the records?",
        "The working copies that queries and reports read differ from the signed records.",
    ),
    "signer": _Wording(
        "Was it signed with the expected key?",
        "The archive was signed with a key that is not on its keeper's list of trusted keys.",
    ),
    "checkpoint": _Wording("Does it match a checkpoint kept by someone else?", "It differs from the checkpoint."),
}
_ANSWERS = {
    "passed": ("good", "Yes"),
    "failed": ("bad", "No: failed"),
    "could not check": ("unsure", "Could not check"),
    "not checked": ("plain", "Not checked"),
    "reported": ("plain", "See note"),
}
# The verdicts' own words for these name files and commands.
_PLAIN_SUMMARIES = {
    ("checkpoint", "not checked"): "A report cannot check this. Without it, two things would not show: the newest "
    "snapshots being dropped, and the whole history being rewritten by someone who holds the signing key.",
}


class Check(NamedTuple):
    name: str
    question: str
    tone: str
    answer: str
    summary: str
    details: list[str]


_TIMESTAMPS = Check(
    "timestamps",
    "Has an outside authority confirmed its dates?",
    *_ANSWERS["not checked"],
    "A report does not check this. Its times are by the clocks of Bland and of the archiver.",
    [],
)


def checks(verification: archiver.Report) -> list[Check]:
    return [*(_check(name, verdict) for name, verdict in verification.verdicts.items()), _TIMESTAMPS]


def _check(name: str, verdict: archiver.Verdict) -> Check:
    question, failure = _WORDINGS.get(name, _Wording(name, ""))
    summary = _PLAIN_SUMMARIES.get((name, verdict.result), verdict.summary)
    if verdict.result == "failed":
        summary = f"{failure} {summary}"
    tone, answer = _ANSWERS[verdict.result]
    return Check(name, question, tone, answer, summary, [*verdict.faults, *verdict.notes])
