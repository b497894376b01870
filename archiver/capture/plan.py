"""The order of one capture's work."""

from collections.abc import Sequence

import msgspec

from archiver.capture import spans
from archiver.capture.backfills import poll_backfills
from archiver.capture.call_list import CallList
from archiver.capture.discovery import Agent, Disposition, discover, read_versions
from archiver.capture.production import Production
from archiver.capture.progress import digest
from archiver.capture.run import Run
from archiver.capture.tasks import for_each, together
from archiver.capture.test_runs import RunList, list_test_runs, read_test_runs, shows_anything


async def find_agents(run: Run) -> list[Agent]:
    agents = await discover(run)
    progress = run.progress
    scope = digest(msgspec.json.encode([run.settings.dispositions, run.settings.calls_since]).decode())
    # What a narrower scope passed over has to be asked about again.
    if run.full or scope != progress.scope:
        progress.calls.settled = None
        chosen = {digest(agent.id) for agent in agents}
        for key, agent in progress.agents.items():
            if key in chosen or scope != progress.scope:
                agent.new, agent.thorough, agent.scheduled_at = spans.EVERYTHING, True, None
                agent.backfilled, agent.young, agent.rolling, agent.unfinished = [], [], [], []
        progress.scope = scope
    watched = {digest(agent.id) for agent in agents if not agent.denied}
    for key, agent in progress.agents.items():
        agent.watched = key in watched
    return agents


async def read_everything(run: Run, agents: list[Agent], named_calls: Sequence[str]) -> None:
    production = Production(run, agents)
    run_lists: list[RunList] = []

    async def read_disposition(disposition: Disposition) -> None:
        async def list_runs() -> None:
            if found := await list_test_runs(run, disposition):
                run_lists.append(found)

        async def read_versions_and_backfills() -> None:
            await read_versions(run, disposition.where)
            await poll_backfills(run, disposition)

        if disposition.listed:
            await together(list_runs(), read_versions_and_backfills())
        elif run.full or shows_anything(run, disposition.where):
            await list_runs()

    async def list_calls() -> None:
        await CallList(run, production.more_calls).read()
        production.no_more_calls()

    async def read_agents() -> None:
        readable = [disposition for agent in agents if not agent.error for disposition in agent.dispositions]
        await for_each(readable, read_disposition, run.workers)
        # After the backfills: a run read from here on is newer than any job that has ended.
        await together(read_test_runs(run, run_lists), production.read(named_calls))

    await together(list_calls(), read_agents())
