"""The simulator with its bulky responses encoded in advance, so that it is not what gets measured.

`python -m benchmarks.prepared WORKLOAD` prints one line of JSON when it is ready. It then answers each
`[method, arguments...]` line on stdin with one line, and stops when stdin closes.
"""

import gc
import json
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle

from archiver.demo.content import Json
from archiver.demo.faults import encode
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from benchmarks.prose import Prose
from benchmarks.workloads import WORKLOADS, Workload

# Most corrected cells are corrected once. The others each cost a request for their history.
REVISIONS_PER_CELL = (1, 2, 1, 1, 3, 1)


class PreparedSimulator(Simulator):
    def __init__(self, workload: Workload) -> None:
        super().__init__(Organization())
        self._encoded_calls: dict[str, bytes] = {}
        self._encoded_runs: dict[tuple[str, str], tuple[str, bytes]] = {}
        self._encoded_rows: dict[tuple[str, str], bytes] = {}
        self._added: list[str] = []
        self._explanation_bytes = workload.explanation_bytes

        org = self.org
        org.content = Prose(seed=0)
        org.content.rationale_sentences = workload.rationale_sentences
        org.content.answer_words = workload.answer_words or org.content.answer_words
        self._reviewers = [org.add_member(last=letter) for letter in "ABC"]
        self._agents = [org.add_agent() for _ in range(workload.agents)]
        dispositions = [org.add_disposition(agent, values=workload.values) for agent in self._agents]
        call_ids = self._make_calls(workload.calls, timedelta(days=workload.days))
        for _ in range(1, workload.test_dispositions):
            dispositions += [org.add_disposition(agent, values=workload.values) for agent in self._agents]
        for number in range(workload.test_runs):
            agent = number % workload.agents
            sample = org.content.random.sample(call_ids[agent :: workload.agents], workload.rows_per_test_run)
            self._make_test_run(
                dispositions[number % len(dispositions)], sample, workload.revisions // workload.test_runs
            )

    def encode_call(self, call_id: str) -> bytes:
        return self._encoded_calls[call_id]

    def encode_production_run(self, call_id: str, disposition_id: str) -> tuple[str, bytes] | None:
        return self._encoded_runs.get((call_id, disposition_id))

    def encode_row(self, run_id: str, row: Json) -> bytes:
        return self._encoded_rows[run_id, row["callId"]]

    def add_calls(self, count: int) -> None:
        """Make calls over the last minute of the real clock, which is the one the archiver goes by."""
        self.org.advance(datetime.now(UTC) - self.org.now)
        self._added += self._make_calls(count, timedelta(minutes=1))

    def backfill(self) -> None:
        """Publish another version of each disposition, and let it answer every call again."""
        org = self.org
        for disposition_id in org.dispositions:
            org.publish(disposition_id)
        for call_id in self._encoded_calls:
            org.run_call(call_id)
            self._encode_new_run()

    def set_latency(self, seconds: float) -> None:
        self.latency = seconds

    def reset(self) -> None:
        """Go back to the workload as it was built."""
        self.latency = 0.0
        for call_id in self._added:
            created = datetime.fromisoformat(self.org.calls[call_id]["created_at"])
            self.org.call_index.discard(call_id, created)
        self._added.clear()

    def take_usage(self) -> tuple[int, float]:
        """The requests since this was last asked, and the CPU seconds used since the start."""
        requests = len(self.requests)
        self.requests.clear()
        return requests, time.process_time()

    def _make_calls(self, count: int, over: timedelta) -> list[str]:
        org, call_ids = self.org, []
        for later, agent in zip(reversed(range(count)), cycle(self._agents)):
            call_id = org.add_call(agent, at=org.now - over * later / count)
            self._encoded_calls[call_id] = encode(org.calls[call_id])
            self._encode_new_run()
            call_ids.append(call_id)
        return call_ids

    def _encode_new_run(self) -> None:
        """As dicts, the runs of the largest workload would take several times the memory."""
        key, run = next(iter(self.org.production_runs.items()))
        self.org.production_runs.clear()
        self._encoded_runs[key] = (run["createdAt"], encode(run))

    def _make_test_run(self, disposition_id: str, call_ids: list[str], revisions: int) -> None:
        org = self.org
        run_id = org.add_test_run(disposition_id, call_ids)
        cells = zip(call_ids, cycle(org.value_ids(disposition_id)), cycle(REVISIONS_PER_CELL))
        edits = [(call_id, value_id) for call_id, value_id, depth in cells for _ in range(depth)]
        for call_id, value_id in edits[:revisions]:
            explanation = org.content.random.randbytes(self._explanation_bytes // 2).hex() or None
            org.correct(
                run_id, call_id, value_id, explanation=explanation, by=org.content.random.choice(self._reviewers)
            )
        for row in org.rows[run_id]:
            self._encoded_rows[run_id, row["callId"]] = super().encode_row(run_id, row)
        org.rows[run_id] = [{"callId": call_id} for call_id in call_ids]


def main() -> None:
    # A collection over millions of long-lived objects would stall a response that is being timed.
    gc.disable()
    simulator = PreparedSimulator(WORKLOADS[sys.argv[1]])
    gc.freeze()
    gc.enable()
    with simulator:
        _, corrected_call, _ = next(reversed(simulator.org.annotations))
        print(json.dumps([simulator.url, simulator.org.api_key, corrected_call]), flush=True)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(simulator, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
