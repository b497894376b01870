"""The newest version of each record, in SQLite, so that a snapshot looks up only what it fetched.

It is a cache, filled from the records alone, and brought level with the log whenever it is opened.
"""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from archiver.bland import shapes
from archiver.bland.shapes import FINISHED_IN_PRODUCTION, is_uuid
from archiver.capture.progress import digest
from archiver.session import cache_path
from archiver.store import files
from archiver.store.log import Log
from archiver.store.records import Record, from_arrow, is_erased, read_records
from archiver.times import as_utc

PHASES = 1 << 20
PHASE_SHIFT = 40
POSITION_SHIFT = 30
# Neighbouring calls share a phase, so a re-read fills its batches; the odd factor scatters the groups.
PHASE = f"((((seq >> 7) * 648055 % {PHASES}) << {PHASE_SHIFT}) + seq)"
_VERSION = 1
_SCHEMA = f"""
    CREATE TABLE level (entry INTEGER, hash TEXT);
    CREATE TABLE heads (
        kind TEXT, key TEXT, seq INTEGER, digest BLOB, missing INTEGER, body BLOB, PRIMARY KEY (kind, key)
    ) WITHOUT ROWID;
    CREATE TABLE calls (
        seq INTEGER PRIMARY KEY, id TEXT UNIQUE, position INTEGER, listed INTEGER, askable INTEGER, agent INTEGER
    );
    CREATE INDEX calls_by_position ON calls (position, listed);
    CREATE INDEX calls_by_phase ON calls ({PHASE});
    CREATE TABLE runs (
        call INTEGER, disposition INTEGER, run_seq INTEGER, digest BLOB, missing INTEGER, unfinished INTEGER,
        PRIMARY KEY (call, disposition)
    ) WITHOUT ROWID;
    CREATE INDEX unfinished_runs ON runs (call) WHERE unfinished;
    CREATE TABLE agents_with_runs (agent INTEGER PRIMARY KEY);
    PRAGMA user_version = {_VERSION};
"""
_KINDS_KEPT_WHOLE = {"agent", "disposition", "backfill", "gap", "test_run_read"}
_LISTED = "SELECT value FROM json_each(?)"
_NAMED_CALLS = f"({_LISTED}) CROSS JOIN calls ON id = value"
_TIES = 1 << POSITION_SHIFT
id_digest = lru_cache(maxsize=4096)(digest)


class HeldCall(Struct, gc=False):
    seq: int
    listed: bool
    agent: int | None
    """The digest of its agent's id, once a run has shown it."""


class Held(Struct, gc=False):
    seq: int
    digest: bytes
    missing: bool
    body: bytes | None = None


def body_digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:16]


def position(seconds: float) -> int:
    """Calls in order of creation: the second in the high bits, and a tie-breaker in the low ones."""
    return (0 if seconds < 0 else 2**32 if seconds > 2**32 else int(seconds)) << POSITION_SHIFT


def seconds_of(text: Any) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except (ValueError, TypeError):
        return None
    return (moment if moment.tzinfo else as_utc(moment)).timestamp()


class Index:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._path = cache_path(log)
        files.make_directory(self._path.parent)
        level = None
        if self._path.exists():
            self._db = self._connect()
            with suppress(sqlite3.DatabaseError):
                if self.query("PRAGMA user_version") == [(_VERSION,)]:
                    level = next((n for n, known in self.query("SELECT * FROM level") if log.holds(n, known)), None)
            if level is None:
                self.discard()
        if level is None:
            files.create(self._path).close()
            self._db = self._connect()
            self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT")
        self._db.execute("PRAGMA cache_size = -32000")
        for rows in read_records(log.root, log.record_files(), log.entry(level or 0).records.end):
            self.apply([record for record in from_arrow(rows) if not is_erased(record)])

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path)

    def commit(self) -> None:
        """Call only when every applied record is in the log."""
        head = self._log.head.number
        self._db.execute("DELETE FROM level")
        self._db.execute("INSERT INTO level VALUES (?, ?)", (head, self._log.hash(head)))
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def discard(self) -> None:
        self._db.close()
        for suffix in ("", "-journal"):
            files.remove(self._path.with_name(self._path.name + suffix))

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return self._db.execute(sql, parameters).fetchall()

    def apply(self, records: Iterable[Record]) -> None:
        """Take in records of any kind. A caller that has just parsed calls or runs can add them directly."""
        heads, calls = [], []
        runs: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            if record.kind == "production_run":
                runs[record.context].append(record)
            elif record.kind == "call":
                call = shapes.read(record.body, shapes.Call)
                calls.append((record, seconds_of(call and call.created_at)))
            else:
                body = record.body if record.kind in _KINDS_KEPT_WHOLE else None
                heads.append((record.kind, record.key, record.seq, body_digest(record.body), record.missing, body))
        self._db.executemany("INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?, ?, ?)", heads)
        self.add_calls(calls)
        for context, agents_runs in runs.items():
            held, rows = self.calls([record.subject or "" for record in agents_runs]), []
            for record in agents_runs:
                run = shapes.read(record.body, shapes.ProductionRun)
                assert run and record.subject
                disposition = id_digest(run.disposition_id)
                rows.append((held[record.subject].seq, disposition, record, body_digest(record.body), run.status))
            self.add_runs(json.loads(context)["agent_id"], rows)

    def add_calls(self, calls: Iterable[tuple[Record, float | None]]) -> None:
        """Each is a record, and the call's creation time if it has one."""
        rows = []
        for record, created in calls:
            place = position(record.observed_at / 1e6 if created is None else created) + record.seq % _TIES
            rows.append((record.seq, record.key, place, int(created is not None), int(bool(is_uuid(record.key)))))
        self._db.executemany(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, NULL) "
            "ON CONFLICT (id) DO UPDATE SET position = excluded.position, listed = excluded.listed",
            rows,
        )

    def add_runs(self, agent_id: str, runs: Sequence[tuple[int, int, Record, bytes, object]]) -> None:
        """Each is its call's number, its disposition's digest, the record, its body's digest, and its status."""
        if not runs:
            return
        # sqlite3 binds int and bytearray at once, but looks for an adapter for each bool and bytes.
        rows = [
            (
                call,
                disposition,
                r.seq,
                bytearray(body),
                int(r.missing),
                int(not r.missing and status not in FINISHED_IN_PRODUCTION),
            )
            for call, disposition, r, body, status in runs
        ]
        self._db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", rows)
        claimed = json.dumps([row[0] for row in rows])
        self.query(f"UPDATE calls SET agent = ? WHERE seq IN ({_LISTED})", id_digest(agent_id), claimed)
        self.query("INSERT OR IGNORE INTO agents_with_runs VALUES (?)", id_digest(agent_id))

    def get(self, kind: str, key: str) -> Held | None:
        rows = self.query("SELECT seq, digest, missing, body FROM heads WHERE kind = ? AND key = ?", kind, key)
        return Held(*rows[0]) if rows else None

    def under(self, kind: str, parent: str = "") -> dict[str, Held]:
        """The records whose key starts with `parent` and a slash; with no parent, all of the kind."""
        select = "SELECT key, seq, digest, missing, body FROM heads WHERE kind = ?"
        if parent:
            rows = self.query(f"{select} AND key > ? AND key < ?", kind, f"{parent}/", f"{parent}0")
        else:
            rows = self.query(select, kind)
        return {key: Held(*state) for key, *state in rows}

    def calls(self, call_ids: Sequence[str]) -> dict[str, HeldCall]:
        rows = self.query(f"SELECT id, seq, listed, agent FROM {_NAMED_CALLS}", json.dumps(call_ids))
        return {call_id: HeldCall(seq, listed, agent) for call_id, seq, listed, agent in rows}

    def runs(self, call_ids: Sequence[str]) -> tuple[dict[str, HeldCall], dict[tuple[str, int], Held]]:
        """The calls, and their production runs by call id and the digest of the disposition's id."""
        rows = self.query(
            "SELECT id, seq, listed, agent, disposition, run_seq, digest, missing "
            f"FROM {_NAMED_CALLS} LEFT JOIN runs ON call = seq",
            json.dumps(call_ids),
        )
        calls = {row[0]: HeldCall(row[1], row[2], row[3]) for row in rows}
        return calls, {(row[0], row[4]): Held(row[5], row[6], row[7]) for row in rows if row[5]}

    def count_listed(self, start: float, stop: float = 2**32) -> int:
        count = "SELECT count(*) FROM calls WHERE position >= ? AND position < ? AND listed"
        return int(self.query(count, position(start), position(stop))[0][0])

    def has_runs(self, agent_id: str) -> bool:
        return bool(self.query("SELECT 1 FROM agents_with_runs WHERE agent = ?", digest(agent_id)))
