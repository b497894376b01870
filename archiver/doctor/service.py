"""Checks of Bland: its clock, what the key may read, and each thing that capture takes for granted."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from msgspec import Struct

from archiver.bland.api import Bland
from archiver.bland.client import Client
from archiver.bland.errors import BlandDownError, BlandError, ForbiddenError, KeyRejectedError, NotFoundError
from archiver.capture.options import is_named
from archiver.config import Config
from archiver.doctor import calls, fields, test_runs
from archiver.doctor.findings import Finding, anonymous, untested
from archiver.doctor.survey import Survey
from archiver.text import plural
from archiver.times import format_lead, utc_now

_MOST_CLOCK_ERROR = timedelta(minutes=1)
_STOPPED = "Not asked, after the failure above."
_ROUTES = {
    "agent": "agents",
    "member": "members",
    "disposition": "dispositions",
    "disposition_version": "versions",
    "judge_version": "judges",
    "backfill": "backfills",
    "test_run": "test runs",
    "test_row": "test rows",
    "annotation": "histories",
    "call": "calls",
    "production_run": "production runs",
    "conversation": "conversations",
}
ASSUMPTIONS: dict[str, Callable[[Survey], Awaitable[Finding]]] = {
    "correction count": test_runs.count_is_of_revisions,
    "history": test_runs.history_has_every_revision,
    "reviewers": test_runs.reviewer_is_a_member,
    "case count": test_runs.case_count_is_of_rows,
    "version numbers": test_runs.versions_are_consecutive,
    "call order": calls.calls_sort_oldest_first,
    "call paging": calls.calls_page_by_offset,
    "call dates": calls.calls_filter_by_date,
    "waiting calls": calls.calls_filter_by_completed,
    "agent of a call": calls.call_names_its_agent,
    "runs of a call": calls.call_runs_gives_one_run_each,
    "conversation list": calls.conversations_sort_and_filter,
    "conversation runs": calls.call_runs_takes_conversations,
    "fields": fields.check_fields,
}


class ServiceFindings(Struct):
    setup: dict[str, Finding]
    access: dict[str, Finding]
    assumptions: dict[str, Finding]
    requests: int = 0


def check_service(config: Config, api_key: str) -> ServiceFindings:
    return asyncio.run(_check_service(config, api_key))


def unreached(reason: str) -> ServiceFindings:
    unchecked = Finding("could not check", reason)
    return ServiceFindings(
        {"clock": unchecked}, dict.fromkeys(_ROUTES.values(), unchecked), dict.fromkeys(ASSUMPTIONS, untested(reason))
    )


async def _check_service(config: Config, api_key: str) -> ServiceFindings:
    client = Client(config.bland, api_key)
    survey = Survey(Bland(client), config.capture)
    address = urlsplit(config.bland.base_url)

    def said(error: Exception) -> str:
        return anonymous(error, address.netloc, address.hostname)

    try:
        await survey.read_agents()
        setup = {"clock": _clock(client.bland_time)} | _scope(survey)
        await survey.read_the_rest()
        access = {name: _access(survey, kind, said) for kind, name in _ROUTES.items()}
        assumptions = {name: await _test(test, survey, said) for name, test in ASSUMPTIONS.items()}
    finally:
        await client.close()
    return ServiceFindings(setup, access, assumptions, client.requests)


def _clock(bland_time: datetime | None) -> Finding:
    if bland_time is None:
        return Finding("could not check", "Bland did not say what time it is.")
    error = utc_now() - bland_time
    if abs(error) <= _MOST_CLOCK_ERROR:
        return Finding("passed", "It is within a minute of Bland's.")
    return Finding("failed", f"It is {format_lead(error)} Bland's, and dates the log. Set it by NTP.")


def _scope(survey: Survey) -> dict[str, Finding]:
    names, agents = survey.scope.agents, survey.found("agent")
    if not names or not agents:
        return {}
    unknown = [
        str(place)
        for place, name in enumerate(names, 1)
        if not any(is_named([name], agent.get(str, "id"), agent.get(str, "name")) for agent in agents)
    ]
    if unknown:
        fault = "Bland does not list every agent that [capture] names."
        places = ", ".join(unknown)  # The names themselves are kept out of the output.
        return {"scope": Finding("failed", f"{fault} Correct those at these positions in `agents`: {places}.")}
    return {"scope": Finding("passed", f"Bland lists the {plural(len(names), 'agent')} that the config names.")}


def _access(survey: Survey, kind: str, said: Callable[[Exception], str]) -> Finding:
    error = survey.errors.get(kind)
    if kind in survey.unused:
        return Finding("could not check", "The organization does not use them.", applies=False)
    if kind == "disposition" and isinstance(error, NotFoundError):
        return Finding("failed", f"{said(error)} Ask Bland to turn dispositions on for the organization.")
    if error:
        is_refusal = isinstance(error, ForbiddenError | KeyRejectedError | NotFoundError | BlandDownError)
        return Finding("failed" if is_refusal else "could not check", said(error))
    if kind in survey.seen:
        return Finding("passed", "The key may read them.")
    return Finding("could not check", _STOPPED if survey.stopped_by else "None was found to ask about.")


async def _test(
    test: Callable[[Survey], Awaitable[Finding]], survey: Survey, said: Callable[[Exception], str]
) -> Finding:
    if survey.stopped_by:
        return untested(_STOPPED)
    try:
        return await test(survey)
    except (BlandDownError, KeyRejectedError) as error:
        survey.stopped_by = error
        return untested(said(error))
    except BlandError as error:
        return untested(said(error))
