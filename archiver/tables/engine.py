"""In-memory DuckDB connections that touch no network and keep to a memory budget."""

import re
from pathlib import Path

import duckdb

DEFAULT_MEMORY = "160MB"
_TYPICAL_ROW_BYTES = 16


def connect(spill: Path, memory: str | None = DEFAULT_MEMORY) -> duckdb.DuckDBPyConnection:
    """Work past `memory` goes to the `spill` folder; None leaves DuckDB its own, far larger, budget."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "temp_directory": str(spill),
            # DuckDB's least memory grows with its threads, so a budget needs a fixed number of them.
            **({"memory_limit": memory, "threads": 2} if memory else {}),
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return connection


def make_repeatable(connection: duckdb.DuckDBPyConnection) -> None:
    """The same query then gives the same rows in the same order."""
    # More threads would settle ties, and sums of floats, differently from run to run, and each needs memory to sort.
    connection.execute("SET threads = 1")


def sql_literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def sql_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_parquet(paths: list[Path]) -> str:
    # DuckDB would take [, * and ? for a glob, and a folder named a=b for a partition.
    names = (sql_literal(re.sub(r"[\[*?]", r"[\g<0>]", str(path))) for path in paths)
    # Left alone it guesses the rows from the first file, and then builds a join on the wrong side.
    rows = 1 + sum(path.stat().st_size for path in paths) // _TYPICAL_ROW_BYTES
    return f"read_parquet([{', '.join(names)}], hive_partitioning = false, explicit_cardinality = {rows})"
