"""The index: what capture needs to know of the stored records, so that a snapshot looks up only what it fetched.

It is filled from records alone, by `take_in`, whether they are being captured or read back from a file. It
answers three readers. Change detection asks `versions` what is stored of an object, the scheduler asks
`calls` which calls are in a queue, and retention asks `places` where a call's records are.
"""

import json
from collections import defaultdict
from pathlib import Path

from archiver import ranges
from archiver.bland import shapes
from archiver.bland.vocabulary import FINISHED_IN_PRODUCTION
from archiver.index import places
from archiver.index.calls import NOT_YET, PHASE, SHUFFLED, TIE_BREAKERS, Calls, position
from archiver.index.database import Database, IndexDamagedError
from archiver.index.digests import body_digest, id_digest
from archiver.index.versions import Versions
from archiver.ranges import Ranges
from archiver.store.batch import Batch
from archiver.store.log import Log
from archiver.store.records import Record
from archiver.times import seconds_of

PATH = "cache/index.sqlite"
_VERSION = 4
"""Raise this when the schema changes, or what goes into it."""
_SCHEMA = f"""
    CREATE TABLE level (entry INTEGER, hash TEXT, taken TEXT);

    -- The newest version of each object, other than calls and production runs, which are too many for this form.
    CREATE TABLE newest (
        kind TEXT, key TEXT, seq INTEGER, digest BLOB, missing INTEGER, body BLOB, PRIMARY KEY (kind, key)
    ) WITHOUT ROWID;

    -- A call's number is that of the first record to name it. `seq` is null if only a run has named it.
    -- `listed` says that the list of calls has it. `agent` and `ended` are explained in calls.py.
    CREATE TABLE calls (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE, seq INTEGER, position INTEGER, listed INTEGER, askable INTEGER,
        agent INTEGER, is_text INTEGER, ended INTEGER
    );
    CREATE INDEX calls_by_position ON calls (position, listed);
    CREATE INDEX calls_by_phase ON calls ({PHASE});
    CREATE INDEX calls_by_agent ON calls (agent, {SHUFFLED});
    CREATE INDEX calls_by_ending ON calls (ended) WHERE ended IS NOT NULL;

    CREATE TABLE runs (
        call INTEGER, disposition INTEGER, seq INTEGER, digest BLOB, missing INTEGER, unfinished INTEGER,
        PRIMARY KEY (call, disposition)
    ) WITHOUT ROWID;
    CREATE INDEX unfinished_runs ON runs (call) WHERE unfinished;
    CREATE TABLE agents_with_runs (agent INTEGER PRIMARY KEY);

    -- Ranges of records, while they are being dropped.
    CREATE TABLE dropped (first INTEGER PRIMARY KEY, past INTEGER);
    {places.SCHEMA}
"""
_KINDS_KEPT_WHOLE = {"agent", "disposition", "disposition_version", "backfill", "gap", "test_run_read"}
# A repaired file is taken in after newer ones, so each of these keeps whichever version is the newer.
_KEEP_THE_NEWER = """
    DO UPDATE SET seq = excluded.seq, digest = excluded.digest, missing = excluded.missing, body = excluded.body
    WHERE excluded.seq > seq
"""
_KEEP_THE_NEWER_CALL = """
    (id) DO UPDATE SET seq = excluded.seq, position = excluded.position, listed = excluded.listed,
        agent = coalesce(agent, excluded.agent), is_text = excluded.is_text, ended = excluded.ended
    WHERE excluded.seq > coalesce(seq, 0)
"""
_KEEP_THE_NEWER_RUN = """
    DO UPDATE SET seq = excluded.seq, digest = excluded.digest, missing = excluded.missing,
        unfinished = excluded.unfinished
    WHERE excluded.seq > seq
"""


class Index:
    def __init__(self, path: Path, log: Log, read_only: bool = False) -> None:
        self._database = Database(path, _SCHEMA, _VERSION, read_only)
        self.versions = Versions(self._database)
        self.calls = Calls(self._database)
        self.places = places.Places(self._database)
        self.entry = 0
        self._taken: Ranges = []
        try:
            for entry, entry_hash, taken in self._database.rows("SELECT entry, hash, taken FROM level"):
                if not log.contains(entry, entry_hash):
                    raise IndexDamagedError(f"{path} was made from another log.")
                self.entry, self._taken = entry, [(start, end) for start, end in json.loads(taken)]
        except BaseException:
            self.close()
            raise

    def taken(self) -> Ranges:
        return self._taken

    def take_in(self, batch: Batch) -> None:
        calls, others = [], []
        runs_by_context: dict[str, list[Record]] = defaultdict(list)
        records = batch.records()
        self.places.take_in(records)
        for record in records:
            if record.kind == "production_run":
                runs_by_context[record.context].append(record)
            elif record.kind == "call":
                calls.append(record)
            elif not record.is_stub:
                others.append(record)
        self._database.insert("newest", [_newest_row(record) for record in others], _KEEP_THE_NEWER)
        self._database.insert("calls", [_call_row(record) for record in calls], _KEEP_THE_NEWER_CALL)
        for context, runs in runs_by_context.items():
            self._take_in_runs(json.loads(context)["agent_id"], runs)
        self._taken = ranges.add(self._taken, batch.first, batch.end)

    def has_no_hole(self) -> bool:
        """Whether all that it lacks are the newest records."""
        return all(start == 1 for start, _ in self._taken)

    def drop(self, records: Ranges, are_stubs: bool) -> None:
        records = [piece for start, end in self._taken for piece in ranges.within(records, start, end)]
        if not records:
            return
        run = self._database.run
        self._database.insert("dropped", records, "DO NOTHING")
        is_dropped = f"""
            seq BETWEEN {records[0][0]} AND {records[-1][1]}
            AND seq < (SELECT past FROM dropped WHERE first <= seq ORDER BY first DESC LIMIT 1)
        """
        for table in ("newest", "runs", "about", "labels"):
            run(f"DELETE FROM {table} WHERE {is_dropped}")
        # A call whose runs lie in other files has to stay, since only they tell its agent.
        run(f"UPDATE calls SET seq = NULL WHERE {is_dropped}")
        run("DELETE FROM calls WHERE seq IS NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE call = number)")
        run("DELETE FROM dropped")
        # The level stays as it was, so that a kill before the next `save` leads here again.
        self._database.commit()
        if not are_stubs:
            for start, end in records:
                self._taken = ranges.remove(self._taken, start, end)

    def save(self, log: Log) -> None:
        """Call only when every record that was taken in is committed."""
        self.entry = log.head.number
        level = self.entry, log.hash(self.entry), json.dumps(self._taken)
        self._database.run("DELETE FROM level; INSERT INTO level VALUES (?, ?, ?)", *level)
        self._database.commit()

    def close(self) -> None:
        self._database.close()

    def _take_in_runs(self, agent_id: str, runs: list[Record]) -> None:
        call_ids = [run.subject or "" for run in runs]
        numbers = self.calls.numbers(call_ids)
        rows = []
        for call_id, run in zip(call_ids, runs, strict=True):
            if call_id not in numbers:  # The call's own record lies in a damaged file.
                numbers[call_id] = run.seq
                place = position(run.observed_at / 1e6) + run.seq % TIE_BREAKERS
                call = run.seq, call_id, None, place, False, shapes.is_uuid(call_id), None, False, None
                self._database.insert("calls", [call], _KEEP_THE_NEWER_CALL)
            fields = shapes.read(run.body, shapes.RunState)
            assert fields
            unfinished = not run.missing and fields.status not in FINISHED_IN_PRODUCTION
            disposition = id_digest(fields.disposition_id)
            rows.append((numbers[call_id], disposition, run.seq, body_digest(run.body), run.missing, unfinished))
        self._database.insert("runs", rows, _KEEP_THE_NEWER_RUN)
        self._database.run(
            "UPDATE calls SET agent = ? WHERE number IN (SELECT value FROM json_each(?));"
            "INSERT OR IGNORE INTO agents_with_runs VALUES (?)",
            id_digest(agent_id),
            json.dumps(list(numbers.values())),
            id_digest(agent_id),
        )


def _newest_row(record: Record) -> tuple[object, ...]:
    body = record.body if record.kind in _KINDS_KEPT_WHOLE else None
    return record.kind, record.key, record.seq, body_digest(record.body), record.missing, body


def _call_row(record: Record) -> tuple[object, ...]:
    call = shapes.read(record.body, shapes.Call) or shapes.Call(record.key, None)
    created, observed = seconds_of(call.created_at), record.observed_at / 1e6
    tie_breaker, is_text, ended = record.seq % TIE_BREAKERS, call.channel == "text", None
    if is_text:
        ended = position(seconds_of(call.updated_at) or observed) + tie_breaker
    elif not call.completed:
        ended = NOT_YET
    elif record.replaces:
        ended = position(observed) + tie_breaker
    place = position(observed if created is None else created) + tie_breaker
    listed, agent = created is not None and not is_text, call.agent_id and id_digest(call.agent_id)
    return record.seq, record.key, record.seq, place, listed, shapes.is_uuid(record.key), agent, is_text, ended
