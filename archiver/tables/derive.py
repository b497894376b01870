"""Records to typed rows, by the steps that tables.toml declares. The same records always give the same rows.

Steps that read the same kinds of record form a *lane*. A lane gathers its records until they are worth a query, and
then a worker thread runs its steps on them. DuckDB lets go of the GIL, so the workers have a core each. The rows of
each table come out in the order in which its records went in.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import duckdb
import pyarrow as pa
lazy import pyarrow.compute as pc

from archiver.jsontext import ANY_SURROGATE, without_lone_surrogates
from archiver.store import records
from archiver.tables import engine
from archiver.tables.definitions import declarations, sql_files

_TASK_BYTES = 3 << 20
"""Smaller tasks spend much of their time on planning the queries."""
_SLICES_IN_A_TASK = 4
_MOST_WORKERS = 2
"""Each takes about 55 MB, and a third would break the budget of 400."""
_TASKS_BETWEEN_TRIMS = 4
_SOURCE = """
    SELECT kind, key, subject, context, body, replaces, hash, {
        'missing_since': CASE WHEN missing THEN observed_at END, 'observed_at': observed_at,
        'snapshot': snapshot, 'record_seq': seq
    } AS stamp FROM batch
"""


@dataclass
class _Lane:
    kinds: Sequence[str]
    tables: list[str] = field(default_factory=list)
    waiting: list[pa.Table] = field(default_factory=list)
    waiting_bytes: int = 0


class Deriver:
    def __init__(self, spill: Path, on_rows: Callable[[str, pa.Table], None], beside_capture: bool = False) -> None:
        """`on_rows` is given a table's name and its next rows, during `add` or `flush`, on the caller's thread.

        `beside_capture` leaves a capture the memory that it needs, and one worker keeps up with it.
        """
        self._on_rows = on_rows
        self._lanes = _lanes()
        self._workers = 1 if beside_capture else min(_MOST_WORKERS, os.process_cpu_count() or 1)
        self._pool = ThreadPoolExecutor(self._workers)
        self._tasks: deque[Future[dict[str, pa.Table]]] = deque()
        self._task_numbers = count(1)
        self._queries: dict[int, _Queries] = {}
        # A task's size bounds the memory, and a budget would only turn one huge record into a failure.
        self._database = engine.connect(spill, memory=None)
        self._database.execute("SET threads = 1;" + sql_files("derive")["_macros"])

    def add(self, batch: pa.Table) -> None:
        kinds = set(pc.unique(batch["kind"]).to_pylist())
        for lane in self._lanes:
            if not lane.kinds:
                self._gather(lane, batch.filter(pc.is_valid(batch["replaces"])))
            elif kinds.issubset(lane.kinds):
                self._gather(lane, batch)
            elif not kinds.isdisjoint(lane.kinds):
                self._gather(lane, batch.filter(pc.is_in(batch["kind"], pa.array(lane.kinds))))

    def flush(self) -> None:
        """Hand on the rows of every record added so far."""
        for lane in self._lanes:
            if lane.waiting:
                self._start_task(lane)
        self._hand_on(tasks_to_leave=0)

    def schemas(self, tables: Sequence[str]) -> dict[str, pa.Schema]:
        steps = declarations().steps
        needed = [table for table in steps if table in tables or any(steps[t].from_table == table for t in tables)]
        derived = self._derive(records.SCHEMA.empty_table(), needed)
        return {table: derived[table].schema for table in tables}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._queries.clear()
        self._database.close()
        pa.default_memory_pool().release_unused()

    def _gather(self, lane: _Lane, rows: pa.Table) -> None:
        for some in _in_slices(rows):
            if lane.waiting and lane.waiting_bytes + some.nbytes > _TASK_BYTES:
                self._start_task(lane)
            lane.waiting.append(some)
            lane.waiting_bytes += some.nbytes

    def _start_task(self, lane: _Lane) -> None:
        self._tasks.append(self._pool.submit(self._derive, pa.concat_tables(lane.waiting), lane.tables))
        lane.waiting, lane.waiting_bytes = [], 0
        self._hand_on(tasks_to_leave=self._workers)
        if next(self._task_numbers) % _TASKS_BETWEEN_TRIMS == 0:
            pa.default_memory_pool().release_unused()  # Otherwise the heap creeps up for as long as this runs.

    def _hand_on(self, tasks_to_leave: int) -> None:
        while self._tasks and (len(self._tasks) > tasks_to_leave or self._tasks[0].done()):
            for table, rows in self._tasks.popleft().result().items():
                if len(rows):
                    self._on_rows(table, rows)

    def _derive(self, batch: pa.Table, tables: list[str]) -> dict[str, pa.Table]:
        thread = threading.get_ident()
        if thread not in self._queries:
            self._queries[thread] = _Queries(self._database.cursor())
        return self._queries[thread].derive(batch, tables)


class _Queries:
    """The steps' queries, for one thread. Each is kept, since making it costs as much as a small batch's rows."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._by_table: dict[str, duckdb.DuckDBPyRelation] = {}

    def derive(self, batch: pa.Table, tables: list[str]) -> dict[str, pa.Table]:
        """The rows that these records give. They depend on nothing else."""
        derived: dict[str, pa.Table] = {}
        self._connection.register("batch", _parseable(batch))
        for table in tables:
            source = _SOURCE
            if from_table := declarations().steps[table].from_table:
                self._connection.register("derived", derived[from_table])
                source = "FROM derived"
            if table not in self._by_table:
                query = f"WITH source AS ({source})\n{sql_files('derive')[table]}"
                self._by_table[table] = self._connection.sql(query)
            relation = self._by_table[table]
            derived[table] = _marked_as_json(relation.to_arrow_table(), relation.types)
        return derived


def _lanes() -> list[_Lane]:
    lanes: dict[tuple[str, ...], _Lane] = {}
    for table in declarations().steps:
        kinds = declarations().kinds_behind(table)
        lanes.setdefault(tuple(kinds), _Lane(kinds)).tables.append(table)
    return list(lanes.values())


def _in_slices(rows: pa.Table) -> list[pa.Table]:
    """Small enough to fill tasks evenly, if the records are of about one size."""
    at_once = math.ceil(len(rows) / (1 + _SLICES_IN_A_TASK * rows.nbytes // _TASK_BYTES))
    return [rows[start : start + at_once] for start in range(0, len(rows), at_once or 1)]


def _parseable(rows: pa.Table) -> pa.Table:
    if not pc.any(pc.match_substring_regex(rows["body"], ANY_SURROGATE.pattern)).as_py():
        return rows
    bodies = [body and without_lone_surrogates(body) for body in rows["body"].cast(pa.binary()).to_pylist()]
    return rows.set_column(rows.schema.get_field_index("body"), "body", pa.array(bodies, pa.string()))


def _marked_as_json(rows: pa.Table, types: Sequence[object]) -> pa.Table:
    """DuckDB hands JSON to Arrow as plain text; marking it keeps the type in Parquet."""
    for at in [at for at, kind in enumerate(types) if str(kind) == "JSON"]:
        marked = [pa.ExtensionArray.from_storage(pa.json_(), chunk) for chunk in rows.column(at).chunks]
        rows = rows.set_column(at, rows.column_names[at], pa.chunked_array(marked, pa.json_()))
    return rows
