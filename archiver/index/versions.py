"""The newest stored version of each object, for telling what has changed."""

import json
from collections.abc import Sequence

from msgspec import Struct

from archiver.index.calls import NAMED_CALLS
from archiver.index.database import Database, IndexDamagedError
from archiver.index.digests import body_digest


class Stored(Struct, gc=False):
    """The newest record of one object."""

    seq: int
    digest: bytes
    missing: bool
    body: bytes | None = None
    """Only for the few small kinds that every snapshot reads."""
    unfinished: bool = False
    """Only for production runs."""


class StoredCall(Struct, gc=False):
    seq: int | None
    """None if the call's own record lies in a damaged file."""
    listed: bool
    """Whether the list of calls has shown it, with its creation time."""
    agent: int | None
    """The digest of its agent's id, once the list or a production run has shown it."""
    ended: int | None
    """Its place in that order, which calls.py explains."""


RunIdentity = tuple[str, int]
"""A call's id, and the digest of a disposition's."""


class Versions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: str, key: str) -> Stored | None:
        select = "SELECT seq, digest, missing, body FROM newest WHERE kind = ? AND key = ?"
        rows = self._database.rows(select, kind, key)
        return _checked(Stored(*rows[0])) if rows else None

    def of_keys(self, kind: str, keys: Sequence[str]) -> dict[str, Stored]:
        rows = self._database.rows(
            "SELECT newest.key, seq, digest, missing, body "
            "FROM json_each(?) AS named CROSS JOIN newest ON kind = ? AND newest.key = named.value",
            json.dumps(keys),
            kind,
        )
        return {key: _checked(Stored(*state)) for key, *state in rows}

    def under(self, kind: str, parent: str = "") -> dict[str, Stored]:
        """By key, those whose key starts with `parent` and a slash; with no parent, all of the kind."""
        select = "SELECT key, seq, digest, missing, body FROM newest WHERE kind = ?"
        if parent:
            rows = self._database.rows(f"{select} AND key > ? AND key < ?", kind, f"{parent}/", f"{parent}0")
        else:
            rows = self._database.rows(select, kind)
        return {key: _checked(Stored(*state)) for key, *state in rows}

    def calls(self, call_ids: Sequence[str]) -> dict[str, StoredCall]:
        rows = self._database.rows_at_once("calls.id, seq, listed, agent, ended", NAMED_CALLS, json.dumps(call_ids))
        return {call_id: StoredCall(*state) for call_id, *state in rows}

    def calls_and_runs(self, call_ids: Sequence[str]) -> tuple[dict[str, StoredCall], dict[RunIdentity, Stored]]:
        rows = self._database.rows_at_once(
            "calls.id, calls.seq, listed, agent, ended, disposition, runs.seq, hex(digest), missing, unfinished",
            f"{NAMED_CALLS} LEFT JOIN runs ON call = number",
            json.dumps(call_ids),
        )
        calls, runs = {}, {}
        for call_id, call_seq, listed, agent, ended, disposition, run_seq, digest, missing, unfinished in rows:
            calls[call_id] = StoredCall(call_seq, listed, agent, ended)
            if run_seq:
                runs[call_id, disposition] = Stored(run_seq, bytes.fromhex(digest), missing, None, unfinished)
        return calls, runs


def _checked(stored: Stored) -> Stored:
    """A page of zeros passes SQLite's checksum, and the end of a long body has a page to itself."""
    if stored.body is not None and body_digest(stored.body) != stored.digest:
        raise IndexDamagedError("A body in the index is not the one that was stored.")
    return stored
