"""Rows that are read many times, kept in a file. A temporary table would use up DuckDB's memory budget."""

from collections.abc import Callable
from pathlib import Path

from archiver.tables.engine import read_parquet, sql_literal


def keep_on_disk(execute: Callable[[str], object], view: str, query: str, path: Path) -> None:
    """The view then has the query's rows, in the same order."""
    execute(f"COPY ({query}) TO {sql_literal(str(path))} (FORMAT parquet, ROW_GROUP_SIZE 10000)")
    execute(f"CREATE OR REPLACE TEMP VIEW {view} AS FROM {read_parquet([path])}")
