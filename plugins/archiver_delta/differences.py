"""What has to change in a table: rows go by a key, and all rows of an outdated key are replaced together."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

import archiver
from archiver_delta.columns import for_delta
from archiver_delta.data_files import RECORD, DataFile, write_files
from archiver_delta.places import Place


class LocalFiles:
    """The table's files, fetched as they are needed."""

    def __init__(self, place: Place, scratch: Path) -> None:
        self._place = place
        self.scratch = scratch
        self._paths: dict[str, Path] = {}

    def sql(self, file: DataFile) -> str:
        if file.name not in self._paths:
            self._paths[file.name] = self.scratch / f"{uuid.uuid4().hex}.parquet"
            self._place.fetch(file.name, self._paths[file.name])
        return _read([self._paths[file.name]])


@dataclass(frozen=True)
class Differences:
    key: str
    """SQL for a row's key."""
    outdated: str
    """A table of the keys whose rows go."""
    suspects: list[DataFile]
    """The files that may have such rows."""
    new_rows: list[duckdb.DuckDBPyRelation]

    @property
    def is_outdated(self) -> str:
        return f"{self.key} IN (FROM {self.outdated})"


def by_record(
    archive: archiver.Archive, files: list[DataFile], outdated: duckdb.DuckDBPyRelation, new: duckdb.DuckDBPyRelation
) -> Differences:
    """The archive says what changed, and only files whose record numbers span a change are read."""
    outdated.to_table("outdated")

    def may_hold_any(file: DataFile) -> bool:
        among = f"WHERE {RECORD} BETWEEN {file.records[0]} AND {file.records[1]}" if file.records else ""
        return bool(archive.sql(f"FROM outdated {among} LIMIT 1").fetchall())

    return Differences(RECORD, "outdated", list(filter(may_hold_any, files)), [for_delta(new)])


def by_comparing(
    archive: archiver.Archive,
    files: list[DataFile],
    local: LocalFiles,
    rows: duckdb.DuckDBPyRelation,
    schema: pa.Schema,
) -> Differences:
    """A row's key is its digest, which is outdated if the table has more or fewer such rows than it should."""
    # Set down first, since a query need not give the same rows twice.
    wanted = [local.scratch / file.name for file in write_files(archiver.batches(rows), schema, local.scratch, 0)]
    key = f"md5_number(row({', '.join(map(archiver.sql_identifier, schema.names))})::TEXT)"
    sides = [(local.sql(file), -1) for file in files] + ([(_read(wanted), 1)] if wanted else [])
    archive.execute("CREATE TEMP TABLE counted (digest UHUGEINT, balance TINYINT)")
    for side, sign in sides:
        archive.execute(f"INSERT INTO counted SELECT {key}, {sign} FROM {side}")
    archive.execute("CREATE TEMP TABLE outdated AS SELECT digest FROM counted GROUP BY 1 HAVING sum(balance) <> 0")
    # A file at a time, since DuckDB gathers thousands of the rows that pass, however large they are.
    new_rows = [archive.sql(f"FROM {_read([path])} WHERE {key} IN (FROM outdated)") for path in wanted]
    return Differences(key, "outdated", files, new_rows)


def _read(paths: list[Path]) -> str:
    return f"read_parquet([{', '.join(archiver.sql_literal(str(path)) for path in paths)}], hive_partitioning = false)"
