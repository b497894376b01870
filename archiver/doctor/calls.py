"""Tests of what capture infers about the lists of calls and conversations, and about call-runs.

A test is confirmed only if the sample could have shown otherwise: an ignored filter passes for a
working one when there is nothing for it to leave out.
"""

from collections import Counter
from datetime import UTC, date, datetime

from archiver.bland.api import MOST_CALL_IDS, Filter
from archiver.bland.client import Query
from archiver.bland.errors import BlandError
from archiver.bland.where import Where
from archiver.doctor.findings import Finding, confirmed, contradicted, untested
from archiver.doctor.survey import Seen, Survey, seen, texts

_DAY = 86400
_YEAR_2100 = datetime(2100, 1, 1, tzinfo=UTC).timestamp()
_NO_CONVERSATIONS = untested("The organization has no text conversations.", applies=False)


def _times(objects: list[Seen], name: str) -> list[float]:
    """Without absurd ones, which no filter could be given."""
    return [moment for one in objects if (moment := one.time(name)) and 0 < moment < _YEAR_2100]


async def _oldest_calls(survey: Survey, since: date | None = None, offset: int = 0, **filters: str) -> list[Seen]:
    """As capture asks for them, but in a smaller page."""
    query: Query = {"limit": 100, **filters}
    return await survey.list_again(survey.bland.calls, since, offset, query) if survey.found("call") else []


async def calls_sort_oldest_first(survey: Survey) -> Finding:
    times = _times(await _oldest_calls(survey), "created_at")
    if len(set(times)) < 2:
        return untested("It takes two calls of different times.")
    if times != sorted(times):
        return contradicted("With ascending=true, calls are not in order of created_at. Capture cannot follow them.")
    return confirmed("With ascending=true, calls come in order of created_at.")


async def calls_page_by_offset(survey: Survey) -> Finding:
    first = _times(await _oldest_calls(survey), "created_at")
    # Calls of one time may come in any order, so the offset is that of the first call of another time.
    offset = next((place for place, moment in enumerate(first) if moment != first[0]), None)
    if offset is None:
        return untested("It takes two calls of different times.")
    if _times(await _oldest_calls(survey, offset=offset), "created_at")[:1] != [first[offset]]:
        return contradicted("`from` does not skip that many calls. Capture cannot get past the first page.")
    return confirmed("`from` skips that many calls.")


async def calls_filter_by_date(survey: Survey) -> Finding:
    known = _times(survey.found("call") + await _oldest_calls(survey), "created_at")
    midnight = max(known, default=0) // _DAY * _DAY
    if min(known, default=0) >= midnight:
        return untested("It takes calls on two days.")
    listed = _times(await _oldest_calls(survey, datetime.fromtimestamp(midnight, UTC).date()), "created_at")
    if min(listed, default=midnight) < midnight:
        return contradicted("start_date lets through calls from before that day in UTC, which costs requests.")
    if not listed or min(listed) > min(moment for moment in known if moment >= midnight):
        return contradicted("start_date leaves out calls of that very day in UTC. Capture could miss them.")
    return confirmed("start_date keeps that day in UTC and leaves out earlier ones.")


async def calls_filter_by_completed(survey: Survey) -> Finding:
    sample = survey.found("call")
    if not any(call.get(bool, "completed") for call in sample):
        return untested("No completed call was read.")
    listed = await _oldest_calls(survey, completed="false")
    if any(call.get(bool, "completed") for call in listed):
        return contradicted("completed=false lets completed calls through, so waiting for a call costs more requests.")
    if not listed and any(call.get(bool, "completed") is False for call in sample):
        return contradicted("completed=false leaves out calls that are not completed. Their runs could be found late.")
    return confirmed("completed=false leaves out completed calls.")


async def call_names_its_agent(survey: Survey) -> Finding:
    agents = set(texts(survey.found("agent"), "id"))
    named = {call.get(str, "call_id"): call.get(str, "agent_id") for call in survey.found("call")}
    if named and not agents & set(named.values()):
        return untested("Listed calls name no agent, so capture asks every agent about each.", applies=False)
    pairs = [(named.get(run.get(str, "callId")), run.where.agent_id) for run in survey.found("production_run")]
    pairs = [(listed, found) for listed, found in pairs if listed in agents]
    if not pairs:
        return untested("No production run was found of a call that names its agent.")
    if any(listed != found for listed, found in pairs):
        return contradicted("A call's runs are under another agent than its agent_id. Capture could miss them.")
    return confirmed("A call's runs are under the agent that its agent_id names.")


async def call_runs_gives_one_run_each(survey: Survey) -> Finding:
    runs = survey.found("production_run")
    if not runs:
        return untested(f"No production run was found among the newest {MOST_CALL_IDS} calls.")
    if not set(texts(runs, "callId")) <= set(texts(survey.found("call"), "call_id")):
        return contradicted("call-runs answers with calls that were not asked about.")
    if max(Counter((run.get(str, "callId"), run.get(str, "dispositionId")) for run in runs).values()) > 1:
        return contradicted("call-runs gives several runs of one call and disposition, where capture expects one.")
    return confirmed("call-runs gives one run for each call that is asked about, and disposition.")


def _lack_of_conversations(survey: Survey) -> Finding | None:
    if "conversation" in survey.unused or survey.seen.get("conversation") == []:
        return _NO_CONVERSATIONS
    return None if survey.found("conversation") else untested("The conversations were not read.")


async def conversations_sort_and_filter(survey: Survey) -> Finding:
    if lack := _lack_of_conversations(survey):
        return lack
    conversations = survey.found("conversation")
    times = _times(conversations, "updated_at")
    if len(set(times)) < 2:
        return untested("It takes two conversations of different times.")
    if times != sorted(times):
        return contradicted("Conversations do not come in order of updated_at. Capture cannot follow them.")
    newest = next(str(one.fields["updated_at"]) for one in conversations if one.time("updated_at") == times[-1])
    page = await survey.bland.conversations(1, Filter("updated_at", "gte", newest))
    listed = _times([seen(Where(), body) for body in page.items], "updated_at")
    if listed[:1] != times[-1:]:
        return contradicted("The filter `updated_at gte` does not start the list of conversations at that time.")
    if (page.extra.total_items or 0) < len(listed):
        return contradicted("pagination.totalItems does not count the conversations.")
    return confirmed("Conversations sort and filter by updated_at, and totalItems counts them.")


async def call_runs_takes_conversations(survey: Survey) -> Finding:
    if lack := _lack_of_conversations(survey):
        return lack
    ids = texts(survey.found("conversation"), "id")[-MOST_CALL_IDS:]
    for agent_id in survey.agents_with_dispositions if ids else []:
        try:
            runs = await survey.bland.production_runs(agent_id, ids)
        except BlandError as error:
            if error.code != BlandError.code or "production_run" not in survey.seen:
                raise
            return contradicted("call-runs refuses the ids of conversations, so their runs are not captured.")
        if set(ids) & set(texts([seen(Where(), run) for run in runs], "callId")):
            return confirmed("call-runs gives a conversation's runs for its id.")
    return untested("call-runs gave no run for a conversation. If the dashboard shows one, please report this.")
