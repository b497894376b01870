"""Storing one response of the call-runs endpoint. Most of a large capture's time is spent here."""

from typing import NamedTuple

from archiver.bland import shapes, table_fields
from archiver.bland.where import Where
from archiver.capture.agents import Agent
from archiver.capture.changes import Item
from archiver.capture.options import is_named
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import NewCall, Recorder
from archiver.index.digests import body_digest, id_digest
from archiver.index.versions import RunIdentity, Stored


class _ParsedRun(NamedTuple):
    identity: RunIdentity
    disposition_key: object
    item: Item


class _Response(NamedTuple):
    unchanged: set[RunIdentity]
    others: list[_ParsedRun]
    unidentified: list[bytes]


class Findings(NamedTuple):
    """What a response showed. Each list has the ids of calls."""

    shown: int
    """How many runs it had."""
    added: list[str]
    """Those with a run where none was stored."""
    replaced: list[str]
    """Those with a run that differs from a finished one, or is back from being missing."""
    dropped: list[str]
    """Those with a run that is now marked missing."""
    without_run: list[str]
    """Those that have no run at all, or lack one that others have."""


def store_response(
    recorder: Recorder, agent: Agent, disposition_names: list[str] | None, asked: list[str], bodies: list[bytes]
) -> Findings:
    """`disposition_names` is the setting that narrows the scope."""
    calls, stored_runs = recorder.versions.calls_and_runs(asked)
    # While a field is known to be absent, each run has to be looked at, changed or not.
    response = _sort_out(bodies, Where(agent.id), {} if recorder.drift.affects("production_run") else stored_runs)
    for body in response.unidentified:
        recorder.keep_unidentified("production_run", body, Where(agent.id))

    in_scope = {id_digest(disposition.where.disposition_id or "") for disposition in agent.dispositions}
    wanted = [
        run
        for run in response.others
        if disposition_names is None or run.identity[1] in in_scope or is_named(disposition_names, run.disposition_key)
        if not recorder.erased.includes_run(run.identity[0], run.item.body, run.identity in stored_runs)
    ]
    # A call that was named by hand may not be listed, and so not stored yet.
    if unknown := list(dict.fromkeys(call_id for (call_id, _), _, _ in wanted if call_id not in calls)):
        other_calls, other_runs = recorder.versions.calls_and_runs(unknown)
        recorder.store_calls([NewCall(id_, shapes.Call(id_, None)) for id_ in unknown if id_ not in other_calls])
        newest = stored_runs | other_runs
    else:
        newest = stored_runs
    changes = recorder.store_compared("production_run", [(run.item, newest.get(run.identity)) for run in wanted])

    shown = response.unchanged | {run.identity for run in response.others}
    dropped = [
        (call_id, disposition)
        for call_id, disposition in ([] if response.unidentified else stored_runs.keys() - shown)
        if calls[call_id].agent == id_digest(agent.id) and (disposition_names is None or disposition in in_scope)
        if not stored_runs[call_id, disposition].missing
    ]
    recorder.mark_missing(stored_runs[identity] for identity in dropped)
    return Findings(
        shown=len(bodies),
        added=[each.item.subject or "" for each in changes if not each.replaced],
        replaced=[
            change.item.subject or "" for change in changes if change.replaced and not change.replaced.unfinished
        ],
        dropped=[call_id for call_id, _ in dropped],
        without_run=_without_run(agent, asked, shown),
    )


def _without_run(agent: Agent, asked: list[str], shown: set[RunIdentity]) -> list[str]:
    """A disposition that scored none of these calls is no surprise: they are most likely older than it is."""
    with_run = {call_id for call_id, _ in shown}
    expected = set(map(id_digest, [*agent.expected.voice, *agent.expected.text]))
    for disposition in expected & {disposition for _, disposition in shown}:
        with_run = {call_id for call_id in with_run if (call_id, disposition) in shown}
    return [call_id for call_id in asked if call_id not in with_run]


def _sort_out(bodies: list[bytes], where: Where, stored_runs: dict[RunIdentity, Stored]) -> _Response:
    """A run whose bytes are stored already is known by their digest, and is not parsed."""
    by_digest = {stored.digest: identity for identity, stored in stored_runs.items() if not stored.missing}
    response = _Response(set(), [], [])
    for body in bodies:
        if by_digest and (identity := by_digest.get(body_digest(body))):
            response.unchanged.add(identity)
            continue
        sound = shapes.read(body, table_fields.SoundProductionRun)
        if fields := sound or shapes.read(body, shapes.ProductionRun):
            call_id = shapes.normal_call_id(fields.call_id)
            item = Item(key_of(call_id, fields.disposition_id), body, where, call_id, known_sound=sound is not None)
            response.others.append(
                _ParsedRun((call_id, id_digest(fields.disposition_id)), fields.disposition_key, item)
            )
        else:
            response.unidentified.append(body)
    return response
