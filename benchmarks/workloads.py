"""The sizes and shapes of organization that are measured."""

from dataclasses import dataclass

CONCURRENCY = 8  # The archiver's default, which the peer and the floor are given too.


@dataclass(frozen=True)
class Workload:
    """Each agent has one disposition, and each call one production run."""

    name: str
    calls: int
    test_runs: int
    revisions: int
    rows_per_test_run: int = 250
    agents: int = 1
    values: int = 6
    rationale_sentences: int = 1
    explanation_bytes: int = 0
    """Of each revision. With 0, the simulator words its own."""
    answer_words: int = 0
    """Of each answer that is free text. With 0, it is one sentence."""
    days: int = 90
    test_dispositions: int = 1
    """An agent's dispositions beyond the first have test runs, but have scored no call."""


TINY = Workload("tiny", calls=20, test_runs=1, rows_per_test_run=10, revisions=9)
BASE = Workload("base", calls=50_000, test_runs=40, revisions=600)
# Bland lists only a disposition's newest 100 test runs, so these 400 are spread over four.
TEN_TIMES = Workload("ten-times", calls=500_000, test_runs=400, revisions=6_000, test_dispositions=4)
TEN_TIMES_THE_CALLS = Workload("ten-times-the-calls", calls=500_000, test_runs=40, revisions=600)
WIDE = Workload("wide", calls=10_000, test_runs=10, revisions=600, agents=10, values=50, rationale_sentences=12)
MILLION = Workload("million", calls=170_000, test_runs=40, revisions=600)
# Its simulator is backfilled, which cannot be undone.
BACKFILLED = Workload("backfilled", calls=50_000, test_runs=4, revisions=600)
WORDY = Workload("wordy", calls=300, test_runs=3, rows_per_test_run=100, revisions=600, explanation_bytes=100_000)
# A response about 100 calls is 30 MB.
LONG_ANSWERS = Workload(
    "long-answers", calls=1_500, test_runs=2, rows_per_test_run=50, revisions=20, answer_words=57_000
)

WORKLOADS = {
    workload.name: workload
    for workload in (TINY, BASE, WIDE, WORDY, LONG_ANSWERS, BACKFILLED, MILLION, TEN_TIMES, TEN_TIMES_THE_CALLS)
}
