"""Storing one answer of the call-runs endpoint. Most of a large capture's time is spent here."""

from archiver.bland import shapes
from archiver.bland.api import Where
from archiver.capture.discovery import Agent
from archiver.capture.index import body_digest, id_digest
from archiver.capture.recorder import Item, key_of
from archiver.capture.run import Run, is_named


def store_runs(run: Run, agent: Agent, asked: list[str], bodies: list[bytes]) -> None:
    where, recorder, names = Where(agent.id), run.recorder, run.settings.dispositions
    in_scope = {id_digest(disposition.where.disposition_id) for disposition in agent.dispositions}
    calls, held = run.index.runs(asked)
    same_bytes = {state.digest: identity for identity, state in held.items() if not state.missing}
    shown, whole = set(), True
    items: list[Item] = []
    facts = {}
    for body in bodies:
        digest = body_digest(body)
        if identity := same_bytes.get(digest):
            shown.add(identity)
            continue
        sound = shapes.read(body, shapes.SoundProductionRun)
        fields = sound or shapes.read(body, shapes.ProductionRun)
        if not fields:
            recorder.keep_unidentified("production_run", body, where)
            whole = False
            continue
        call_id, disposition = identity = shapes.normal_call_id(fields.call_id), id_digest(fields.disposition_id)
        shown.add(identity)
        wanted = names is None or disposition in in_scope or is_named(names, fields.disposition_key)
        if wanted and not recorder.is_erased(call_id):
            items.append(Item(key_of(call_id, fields.disposition_id), body, where, call_id, sound is not None))
            facts[body] = identity, digest, fields.status

    # A call that was named by hand may not be listed, and so not held yet.
    if others := list(dict.fromkeys(call_id for (call_id, _), _, _ in facts.values() if call_id not in calls)):
        known = run.index.calls(others)
        recorder.store_calls((call_id, shapes.Call(call_id), None, None) for call_id in others if call_id not in known)
        other_calls, other_runs = run.index.runs(others)
        calls, held = calls | other_calls, held | other_runs

    rows = []
    for record in recorder.add_changes("production_run", [(item, held.get(facts[item.body][0])) for item in items]):
        (call_id, disposition), digest, status = facts[record.body]
        rows.append((calls[call_id].seq, disposition, record, digest, status))
    run.index.add_runs(agent.id, rows)
    if whole:
        recorder.mark_missing(
            held[call_id, disposition]
            for call_id, disposition in held.keys() - shown
            if call_id in asked and calls[call_id].agent == id_digest(agent.id)
            if names is None or disposition in in_scope
        )
