"""How many requests a routine snapshot makes, which is what a live service limits.

Counts do not depend on the machine, so these run in this process, under a clock that moves five minutes a snapshot.
"""

from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from archiver.capture.snapshot import Outcome, take_snapshot
from archiver.config import BlandSettings, load_config
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.repository.creation import initialize, write_default_config
from benchmarks.bench import Bench
from benchmarks.processes import BenchmarkError
from benchmarks.results import Result, verdict
from benchmarks.scenarios import scenario
from benchmarks.workloads import BASE

AGENTS = 200
NEW_CALLS = 1000


class Job:
    """An organization with its archive, in which three snapshots have settled what the first one doubted."""

    def __init__(self, bench: Bench, api: Simulator, agents: int) -> None:
        self.org = org = api.org
        self.agents = [org.add_agent() for _ in range(agents)]
        self.dispositions = [org.add_disposition(agent, values=2) for agent in self.agents]
        for agent in self.agents:
            self.calls = org.add_calls(agent, BASE.calls // agents, over=timedelta(days=BASE.days))
        self.test_run = org.add_test_run(self.dispositions[-1], self.calls[:100])
        path = bench.folder() / "archive.toml"
        write_default_config(path)
        self.config = replace(load_config(path), bland=BlandSettings(base_url=api.url))
        initialize(self.config)
        for _ in range(3):
            self.snapshot()

    def snapshot(self) -> Outcome:
        self.org.advance(timedelta(minutes=5))
        outcome = take_snapshot(self.config, self.org.api_key, clock=lambda: self.org.now)
        if outcome.status != "complete":
            raise BenchmarkError(f"A snapshot was {outcome.status}: {outcome.problems}")
        return outcome

    def with_new_calls(self, agents: list[str], unscored: int = 0) -> int:
        """The requests that it takes. Each agent's calls come in one block, which is the harder case."""
        for agent in agents:
            self.org.add_calls(agent, (NEW_CALLS - unscored) // len(agents))
            self.org.add_calls(agent, unscored // len(agents), run=None)
        counts = self.snapshot().counts
        if counts["new"] < 2 * NEW_CALLS - unscored:
            raise BenchmarkError(f"The snapshot missed some of the new calls: {counts}")
        return counts["requests"]


def at_most(work: str, requests: int, limit: int) -> Result:
    return Result(work, f"{requests:,} requests", f"At most {limit:,}", verdict(requests <= limit))


@scenario(BASE)
def requests_of_one_agent(bench: Bench) -> Iterator[Result]:
    with Simulator(Organization()) as api:
        job = Job(bench, api, agents=1)
        most = max(job.snapshot().counts["requests"] for _ in range(24))
        yield at_most("One agent, nothing new: the most in 24 snapshots", most, 12)
        for _ in range(2):
            job.org.correct(job.test_run, job.calls[0], job.org.value_ids(job.dispositions[0])[0])
        yield at_most("One agent, 1,000 new calls and one corrected cell", job.with_new_calls(job.agents), 30)


@scenario(BASE)
def requests_of_many_agents(bench: Bench) -> Iterator[Result]:
    limit = 6 * AGENTS + 100
    for names_agents in (False, True):
        how = "calls name their agent" if names_agents else "calls do not name their agent"
        with Simulator(Organization()) as api:
            api.list_agent_ids = names_agents
            job = Job(bench, api, AGENTS)
            yield at_most(f"200 agents, 1,000 new calls from 5; {how}", job.with_new_calls(job.agents[20::40]), limit)

            running = [job.org.add_call(agent, run="running") for agent in job.agents]
            job.snapshot()
            for call_id in running:
                job.org.run_call(call_id)
            seen = job.snapshot().counts["changed"]
            yield Result(
                f"200 runs finish over 200 agents; {how}", f"{seen} seen", "All at once", verdict(seen == AGENTS)
            )

            work = f"200 agents, 1,000 new calls from 5, of which 50 get no run; {how}"
            yield at_most(work, job.with_new_calls(job.agents[30::40], unscored=50), limit)
